title: Time to progression of HIV under four regimens
question: How does each regimen change the hazard of progression, against zidovudine alone, at the same state on entry?
purpose: effect
data:
  path: data/actg175.csv
  derive:
    regimen: >-
      if_else(arms == 0, "zidovudine", if_else(arms == 1, "with didanosine",
      if_else(arms == 2, "with zalcitabine", "didanosine alone")))
    symptoms: if_else(symptom == 1, "yes", "no")
response:
  column: cens
  type: survival
  time: days
  horizons: [365, 730]
  label: progression
  unit: days
predictors:
  regimen:
    levels: [zidovudine, with didanosine, with zalcitabine, didanosine alone]
    label: Regimen
    role: exposure
  cd40: {knots: 4, label: CD4 count, unit: cells/mm³}
  cd80: {transform: log, label: CD8 count, unit: cells/mm³}
  age: {knots: 3, label: Age, unit: years}
  karnof: {label: Karnofsky score, range: [0, 100]}
  symptoms: {levels: [no, yes], label: Symptoms}
  str2: {label: Earlier antiretrovirals}
validation: {bootstrap: 200, repeats: 5}

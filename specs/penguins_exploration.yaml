title: Exploring the shape of a penguin's bill
question: Do deeper bills go with longer ones, and does the answer change once species is known?
notes: >-
  Over all penguins, the deeper bills are the shorter ones. Within each species they are the longer ones.
  The conditioning plots show this reversal, which is Simpson's paradox.
purpose: exploration
data: data/penguins.csv
response: {column: bill_length_mm, type: continuous, label: bill length, unit: mm}
predictors:
  bill_depth_mm: {label: Bill depth, unit: mm}
  flipper_length_mm: {knots: 3, label: Flipper length, unit: mm}
  body_mass_g: {label: Body mass, unit: g}
  species: {levels: [Adelie, Chinstrap, Gentoo], label: Species}
  sex: {levels: [female, male], label: Sex}
  island: {type: categorical, label: Island}
missing: complete_case
report:
  partial_residuals: true
  conditioning:
    - {predictor: bill_depth_mm, given: species}
    - {predictor: flipper_length_mm, given: [body_mass_g, sex]}

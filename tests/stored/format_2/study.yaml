spec: 1
title: A simulated study, kept with results and a model file of format 2
data: {path: table.csv, derive: {half: a / 2}}
response: {column: status, type: survival, time: time, horizons: 30, strata: s}
predictors: {half: {knots: 3}, b: linear, c: linear, g: {levels: {low: Low, mid: Higher, top: Higher}}}
missing: {method: impute, imputations: 3}
reduction:
  - {method: score, name: bc, by: pc1, columns: [b, c]}
validation: none
report: {formats: []}

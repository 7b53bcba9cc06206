"""What is repeated in every resample: impute, select, tune, choose, shrink and fit.

Resamples and folds are fitted in blocks, and each is a `member` of its block. Array shapes: B members, n rows,
T terms, p columns, E equations, P = E × p slopes, k ancillary parameters, L values of λ.
"""

"""Stepwise and best-subset searches, run on a block of resamples at once.

Array shapes: N submodels, T terms, P slopes, M imputations, k ancillary parameters. A `member` is one resample of
the block, and a model's `rank` is its number of estimated slopes.
"""

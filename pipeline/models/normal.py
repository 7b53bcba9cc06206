"""The standard errors in half of a 95% normal interval. This file is apart so that using it does not import SciPy."""

from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)
ROUNDED_Z_95 = round(Z_95, 2)
"""The rounded quantile, for approximate intervals and for published formulas that use it."""

"""Coefficients, covariances, tests, profile likelihood and goodness of fit."""

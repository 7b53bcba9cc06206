"""Splines, terms and the design matrix."""

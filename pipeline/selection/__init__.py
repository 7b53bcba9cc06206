"""Stepwise and subset searches over terms."""

"""Families and the one Newton solver, on arrays alone."""

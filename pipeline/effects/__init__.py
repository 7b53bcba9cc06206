"""Contrasts, the exposure's effect, fitted curves and the nomogram."""

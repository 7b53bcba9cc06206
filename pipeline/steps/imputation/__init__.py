"""Chained imputation: with the response for fitting, and without it for the plan and for new rows."""

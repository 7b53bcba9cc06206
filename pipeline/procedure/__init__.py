"""What is repeated in every resample: impute, select, tune, choose, shrink and fit."""

"""Everything that sees the response: impute, select, tune, choose, fit."""

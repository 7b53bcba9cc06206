"""Steps that learn from some rows and apply to any."""

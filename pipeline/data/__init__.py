"""Reading tables, expressions and the row flow."""

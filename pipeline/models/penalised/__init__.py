"""Ridge, lasso, elastic net and group lasso, for every family."""

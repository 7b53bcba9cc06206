"""The model file, predictions for new rows, and their variances."""

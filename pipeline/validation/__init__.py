"""Bootstrap, cross-validation, external data and the metrics that they share."""

"""A variant of the study that reruns the primary model."""

from pipeline.spec.base import Part


class SensitivitySpec(Part):
    """Overrides of the study's data, missing, predictors or response."""

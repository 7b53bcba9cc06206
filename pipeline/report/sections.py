"""The sections of the report, in order. Each is a file in `templates/sections/`."""

REPORT = (
    "overview",
    "amendments",
    "data",
    "missing",
    "budget",
    "reduction",
    "models",
    "selection",
    "penalty",
    "comparison",
    "validation",
    "stability",
    "diagnostics",
)

"""Lists of a model's terms, in words."""

from collections.abc import Sequence

from pipeline.report.labels import Labels
from pipeline.report.numbers import series

_MAX_NAMED = 30


def term_list(labels: Labels, terms: Sequence[str]) -> str:
    """As in "Age, Sex and Age × Sex"; empty if there is no term."""
    return series([labels.name(term) for term in terms], _MAX_NAMED) if terms else ""


def term_changes(labels: Labels, terms: Sequence[str], usual: Sequence[str]) -> str:
    """How `terms` differ from the `usual` ones, as in "with Age; without Sex"."""
    added, dropped = [term for term in terms if term not in usual], [term for term in usual if term not in terms]
    changes = {"with": added, "without": dropped}
    return "; ".join(f"{word} {term_list(labels, changed)}" for word, changed in changes.items() if changed)

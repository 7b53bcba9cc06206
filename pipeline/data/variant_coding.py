"""A variant's own file inherits the study's `event` and expressions, which would misread other codes."""

from collections.abc import Sequence

from pipeline.data.codebook import Codebook
from pipeline.data.gate import Gate, Requirements
from pipeline.data.levels import factor
from pipeline.data.rows import Lineage
from pipeline.data.table import Table
from pipeline.errors import SpecPath
from pipeline.spec.base import name_key
from pipeline.spec.data import DataSpec


def require_study_coding(
    table: Table, block: DataSpec, place: SpecPath, codebook: Codebook, status: tuple[str, Sequence[str]] | None
) -> None:
    """`block` is the variant's whole `data`. `status` is the column and codes of an `event` that it inherits."""
    lineage = Lineage(block.derive, place)
    changed = lineage.behind(*(name for name, text in block.derive.items() if codebook.derive.get(name) != text))
    inherited = {name: text for name, text in block.derive.items() if name_key(name) not in changed}
    requirements = Requirements(
        block=block.model_copy(
            update={"derive": {name: text for name, text in block.derive.items() if name not in inherited}}
        ),
        place=place,
        study=codebook.requiring(()).model_copy(update={"derive": inherited}),
        other_columns=[*inherited],
        may_be_incomplete=True,
    )
    table = Gate(requirements).admit(table).table
    if status and table.has(status[0]):
        fix = "The study's status has no such code. Give the variant a `response` with the `event` of this file."
        factor(table, *status, fix)

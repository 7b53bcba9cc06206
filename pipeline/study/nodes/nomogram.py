"""The primary model's nomogram."""

from collections.abc import Iterator

from pipeline.procedure.curves import Curve
from pipeline.procedure.effects import Value
from pipeline.procedure.fits import Fits
from pipeline.procedure.nomogram import Nomogram, nomogram
from pipeline.procedure.procedure import Procedure
from pipeline.spec.load import Source
from pipeline.study.dag import Node


def nodes(source: Source) -> Iterator[Node]:
    if source.spec.report.formats and source.spec.purpose == "prediction":
        inputs = tuple(f"{step}:{source.spec.primary_model}" for step in ("procedure", "fit", "curves", "typical"))
        yield Node("nomogram", scales, inputs, store=True)


def scales(procedure: Procedure, final: Fits, curves: list[Curve], typical: dict[str, Value]) -> Nomogram | None:
    return nomogram(procedure.family, final.only, curves, typical, final.fitted_eta)

"""The standardised effects of the main analysis and its variants."""

from pipeline.frozen import frozen
from pipeline.report.context import ReportContext
from pipeline.report.document import Cell, Table, subheading
from pipeline.report.marginals import amount, between_values, in_percent, ratio, shown_marginals, with_unit
from pipeline.report.sections.standardised import MAX_EFFECTS
from pipeline.responses import kind_for
from pipeline.study.results import Results


@frozen
class StandardisedVariantsSection:
    effects: Table
    percentages: bool
    lacking: list[str]
    """The variants that have no standardised effect."""


def build(report: ReportContext[Results]) -> StandardisedVariantsSection | None:
    labels, main, variants = report.labels, report.spec.response, report.results.sensitivity or {}
    analyses = [
        (name, variant.exposure, report.spec.sensitivity[name].response_in(main)) for name, variant in variants.items()
    ]
    lacking = [name for name, exposure, _ in analyses if not any(shown_marginals(exposure))]
    if len(lacking) == len(variants):
        return None
    groups: dict[tuple[str, str], list[list[Cell]]] = {}
    percentages = False
    for name, exposure, response in [("Main analysis", report.results.exposure, main), *analyses]:
        for key, target, marginal in shown_marginals(exposure):
            assert exposure
            assert exposure.standardised
            outcome = kind_for(response).prediction_label(response, report.labels.variant_response(response), target)
            outcome = with_unit(outcome, marginal)
            cells: list[Cell] = [name, amount(marginal, marginal.difference), ratio(marginal)]
            groups.setdefault(
                (labels.contrast(between_values(exposure.standardised.contrasts[key])), outcome), []
            ).append(cells)
            percentages |= in_percent(marginal)
    header = ["Analysis", "Difference", "Ratio"]
    rows = (row for names, group in groups.items() for row in (subheading("; ".join(names), 2), *group))
    return StandardisedVariantsSection(Table.of(header, rows, MAX_EFFECTS), percentages, lacking)

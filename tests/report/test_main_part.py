"""The main part and the supplement, and the Results text against the data and results.json."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from pipeline.data.read import frame_table
from pipeline.report import gallery
from pipeline.report.context import ReportContext
from pipeline.report.document import Display, Heading, Paragraph, Table, unstyled
from pipeline.report.labels import Labels
from pipeline.report.render import build_document
from pipeline.report.sections import EFFECT_REPORT, REPORT
from pipeline.spec.load import load_mapping
from pipeline.study.execute import Settings, execute
from tests.report.test_content import numbers
from tests.support import RESPONSES, run, simulate, spec_of

FRAME = simulate(200)
ROLES = {"s": {"type": "categorical", "role": "exposure"}, "b": "linear", "g": "categorical"}
LINEAR = {"a": "linear", "b": "linear", "c": "linear"}
VARIANTS = {f"over {age}": {"subset": f"a > {age}"} for age in range(30, 42, 2)}
MODELS = {"Model 1": {"terms": ["s"]}, "Model 2": {"terms": ["s", "b"]}, "Model 3": {}}
PUBLISHED = {"published": {"source": "A score", "linear_predictor": "-2 + 0.04 * a - 0.5 * b"}}
VALIDATED = {"bootstrap": 40, "folds": 0, "thresholds": [0.3, 0.5]}
OF_DEVELOPMENT = ("predictors", "budget")
STUDIES = {
    "effect": {
        "response": "survival",
        "purpose": "effect",
        "predictors": ROLES,
        "models": MODELS,
        "primary": "Model 3",
        "subgroups": ["g"],
        "sensitivity": VARIANTS,
        "secondary": {"score": RESPONSES["continuous"]},
    },
    "prediction": {
        "predictors": ROLES | {"s": "categorical"},
        "models": MODELS,
        "primary": "Model 3",
        "validation": VALIDATED,
    },
    "exploration": {"response": "continuous", "purpose": "exploration", "predictors": LINEAR},
    "published": {"models": {"old": PUBLISHED}, "validation": {"thresholds": [0.3]}},
    "updated": {
        "models": {"new": PUBLISHED | {"update": "slope"}, "old": PUBLISHED},
        "primary": "new",
        "validation": VALIDATED,
    },
}


@pytest.fixture(scope="module", autouse=True)
def undrawn():
    """Where a figure goes does not depend on what it shows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gallery, "_as_svg", lambda *_: b"<svg/>")
        yield


def document_of(study, without=()):
    sections = [name for name in (EFFECT_REPORT if study.spec.purpose == "effect" else REPORT) if name not in without]
    return build_document(ReportContext(study, study.record, Labels(study)), sections, gallery.Gallery("figures"))


def displays(blocks):
    return [block for block in blocks if isinstance(block, Display)]


def results_of(document):
    start = document.main.index(Heading(2, "Results", "results", section="results")) + 1
    end = next(index for index in range(start, len(document.main)) if isinstance(document.main[index], Heading))
    return document.main[start:end]


def results_text(study):
    return " ".join(unstyled(paragraph.text) for paragraph in results_of(document_of(study)))


def after(words, text, count):
    return numbers(text.partition(words)[2].replace("95% CI", ""))[:count]


def limits(row, key="estimate"):
    return [row[key], row["low"], row["high"]]


@pytest.fixture(scope="module")
def studies():
    def study(keys):
        # A study that develops no model has neither predictors nor a budget.
        spec = spec_of(**keys)
        source = load_mapping(
            {key: spec[key] for key in spec if "predictors" in keys or key not in OF_DEVELOPMENT}, Path()
        )
        return execute(source, Settings(), given={"table": frame_table(FRAME, source.spec.data)})

    return {name: study(keys) for name, keys in STUDIES.items()}


@pytest.mark.parametrize("name", STUDIES)
def test_the_main_part_is_a_papers_and_results_cites_all_of_it_in_order(studies, name):
    document = document_of(studies[name])
    headings = [block.text for block in document.main if isinstance(block, Heading) and block.level == 2]
    assert headings == ["Methods", "Results", "References"]
    cited = [span.anchor for paragraph in results_of(document) for span in paragraph.text if span.style == "link"]
    assert set(cited) <= {display.anchor for display in displays(document.blocks)}
    for kind in "table", "figure":
        main, others = ([d for d in displays(part) if d.kind == kind] for part in (document.main, document.supplement))
        assert 2 <= len(main) <= 5
        assert [display.number for display in main] == [str(n + 1) for n in range(len(main))]
        assert [display.number for display in others] == [f"S{n + 1}" for n in range(len(others))]
        anchors = [display.anchor for display in main]
        assert [anchor for anchor in dict.fromkeys(cited) if anchor in anchors] == anchors


@pytest.mark.parametrize("name", STUDIES)
def test_splitting_a_report_neither_loses_nor_repeats_anything(studies, name):
    def contents(document):
        shown = Counter(d.rows if isinstance(d, Table) else d.picture.path for d in displays(document.blocks))
        return shown, {unstyled(block.text) for block in document.blocks if isinstance(block, Paragraph)}

    # The checklist's cells hold the numbers of other tables, which differ.
    whole = document_of(studies[name], without=("results", "checklist"))
    split, unsplit = contents(document_of(studies[name], without=("checklist",))), contents(whole)
    assert not whole.supplement
    assert split[0] == unsplit[0]
    assert split[1] >= unsplit[1]


@pytest.mark.parametrize("name", STUDIES)
def test_results_claims_neither_significance_nor_a_cause(studies, name):
    assert not re.search(
        r"significan|caus|reduc|increas|prevent|improv|robust|Model Model", results_text(studies[name])
    )


def test_the_results_of_an_effect_are_those_of_results_json(studies):
    results, text = studies["effect"].results, results_text(studies["effect"])
    sizes, exposure = FRAME.s.value_counts(), results["exposure"]
    assert f"was f in {sizes['f']} and m in {sizes['m']}." in text
    assert after("occurred in", text, 2) == [FRAME.status.sum(), 100 * FRAME.status.mean()]
    assert after("adjusted hazard ratio", text, 3) == limits(results["models"]["Model 3"]["effects"]["s=m"]["ratio"])
    risk = exposure["marginal"]["s=m"]["risk_50"]
    wanted = [risk["to"], risk["from"], *limits(risk["difference"])]
    assert after("risk by time 50", text, 5) == [100 * value for value in wanted]
    assert after("test of interaction", text, 1) == [exposure["subgroups"]["g"]["interaction"]["p"]]
    assert after("difference in score", text, 3) == limits(results["secondary"]["score"]["effects"]["s=m"])
    ratios = [variant["effects"]["s=m"]["ratio"]["estimate"] for variant in results["sensitivity"].values()]
    assert after("Across", text, 3) == [len(VARIANTS), min(ratios), max(ratios)]


def test_the_results_of_a_prediction_model_are_validated_ones(studies):
    model, text = studies["prediction"].results["models"]["Model 3"], results_text(studies["prediction"])
    metrics = model["bootstrap"]["metrics"]
    assert after("After correction for optimism, the C statistic", text, 3) == limits(metrics["c"], "corrected")
    assert after("calibration slope", text, 3) == limits(metrics["slope"], "corrected")
    assert after("apparent value", text, 1) == [metrics["c"]["apparent"]]
    treat_all = [FRAME.yb.mean() - (1 - FRAME.yb.mean()) * p / (1 - p) for p in VALIDATED["thresholds"]]
    (curve,) = model["decision"].values()
    assert after("optimism-corrected net benefit", text, 4) == [*curve["corrected"], *treat_all]


def test_a_published_model_is_judged_as_it_is(studies):
    risks = 1 / (1 + np.exp(2 - 0.04 * FRAME.a + 0.5 * FRAME.b))
    text = results_text(studies["published"])
    assert after("O/E ratio", text, 1) == [FRAME.yb.sum() / risks.sum()]
    assert "optimism" not in text


@pytest.mark.parametrize("response", RESPONSES)
def test_results_accounts_for_every_row_and_describes_any_outcome(response):
    frame = FRAME.assign(b=FRAME.b.where(FRAME.index >= 7))
    keys = {"data": {"path": "t", "where": "c < 1.5"}, "missing": "complete_case", "report": {"rows": "patients"}}
    text = results_text(run(frame, response, predictors={"b": "linear"}, **keys))
    eligible, used = frame[frame.c < 1.5], frame[frame.c < 1.5].dropna()
    counts = [200, 200 - len(used), 200 - len(eligible), len(eligible) - len(used), len(used)]
    assert after("Of", text, 5) == counts
    outcome = used[RESPONSES[response]["column"]]
    words, wanted = {
        "binary": lambda: ("occurred in", [outcome.sum()]),
        "survival": lambda: ("occurred in", [outcome.sum()]),
        "poisson": lambda: ("There were", [outcome.sum(), used.at_risk.sum()]),
        "ordinal": lambda: ("yo, was 0 in", [(outcome == 0).sum(), 100 * (outcome == 0).mean()]),
        "categorical": lambda: (" car in", [(outcome == "car").sum()]),
    }.get(response, lambda: ("median of", [outcome.median()]))()
    assert after(words, text, len(wanted)) == wanted
    assert "this apparent value is not corrected for optimism" in text


def test_a_users_section_takes_the_place_of_the_one_that_it_replaces(tmp_path):
    added = (
        '{% include "default/NAME.j2" %}{% call ui.p() %}On NAME{{ ui.see("characteristics", "notes") }}.{% endcall %}'
    )
    (tmp_path / "characteristics.j2").write_text('{{ ui.table(["Ours"], [["1"]], "Our own.") }}')
    (tmp_path / "data.j2").write_text(added.replace("NAME", "data"))
    (tmp_path / "budget.j2").write_text(added.replace("NAME", "budget"))
    (tmp_path / "validation.j2").write_text("")
    document = document_of(run(FRAME, predictors=LINEAR, report={"templates": str(tmp_path)}))
    main, supplement = (
        [unstyled(block.text) for block in part if isinstance(block, Paragraph)]
        for part in (document.main, document.supplement)
    )
    assert [unstyled(d.caption) for d in displays(document.blocks) if d.label == "Table 1"] == ["Our own."]
    assert "On data (Table 1)." in main
    assert "On budget (Table 1)." in supplement
    assert re.search(r"the C statistic was 0\.\d+; this apparent", " ".join(main))

import numpy as np
import pytest

from pipeline.report import templates
from pipeline.report.render import render
from pipeline.report.sections import REPORT
from tests.support import PREDICTORS, run, simulate

STUDIES = {
    "plain": {},
    "nothing missing": {"missing": "impute"},
    "missing": {"missing": "complete_case"},
    "exposure": {"purpose": "effect", "predictors": PREDICTORS | {"b": {"role": "exposure"}}},
    "reduction": {"reduction": [{"method": "cluster"}]},
    "selection": {"models": {"m": {"select": {"method": "backward"}}}, "validation": {"bootstrap": 20, "folds": 0}},
    "shrinkage": {"models": {"m": {"shrink": "heuristic"}}},
    "penalty": {"models": {"m": {}, "ridge": {"penalty": {"method": "ridge", "lambda": 0.1}}}},
    "sensitivity": {"sensitivity": {"older": {"data": {"where": "a > 40"}}}},
    "external": {"validation": {"bootstrap": 0, "folds": 0, "external": {"other": "other.csv"}}},
}


@pytest.mark.parametrize("study", STUDIES)
def test_a_skipped_section_would_have_printed_nothing(study, monkeypatch, tmp_path):
    frame = simulate()
    frame.to_csv(tmp_path / "other.csv")
    if study == "missing":
        frame.loc[::9, "a"] = np.nan
    done = run(frame, home=tmp_path, report={"formats": ["markdown"]}, **STUDIES[study])
    skipped = [name for name in REPORT if not templates.may_apply(name, done.results)]
    assert skipped
    monkeypatch.setattr(templates, "may_apply", lambda *_: True)
    assert render(done, sections=["cautions", *skipped]) == render(done, sections=["cautions"])

"""What an earlier release stored must open whole. Never write these folders again: add one for a new format."""

import json
from pathlib import Path

import pandas as pd
import pytest

import pipeline
from pipeline.api.diff import diff_reports

pytestmark = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("format_*")), ids=lambda path: path.name
)


def test_a_model_file_predicts_what_it_did(folder):
    predicted = pipeline.load_model(folder / "report/models/full.json").predict(pd.read_csv(folder / "new.csv"))
    then = pd.read_csv(folder / "predicted.csv").fillna({"flags": ""})
    pd.testing.assert_frame_equal(predicted, then[predicted.columns], rtol=1e-10, check_dtype=False)


def test_a_spec_still_matches_its_lock_and_its_results_can_be_compared(folder, tmp_path):
    report = pipeline.run(folder / "study.yaml")
    then = json.loads((folder / "report/results.json").read_text("utf-8"))
    assert report.results["plan"] == then["plan"]
    assert report.results["design"] == then["design"]
    report.write(tmp_path)
    _, changes = diff_reports(str(folder / "report"), str(tmp_path))
    assert "Plan:" not in changes
    assert "Wording:" not in changes

"""A rehearsal is marked, and nothing takes it for a report."""

import json
from pathlib import Path

import jsonschema
import pytest

import pipeline
from pipeline.api.diff import diff_reports
from pipeline.api.lock import lock_plan
from pipeline.api.verify import verify_report
from pipeline.report.rehearsal import STAMP
from pipeline.study.results import results_schema
from tests.support import prespec, simulate, write_study

LINEAR = {"a": "linear", "b": "linear"}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_study(tmp_path, simulate(100), predictors=LINEAR)


def test_the_mark_is_everywhere_and_no_template_removes_it(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/overview.j2").write_text("Mine.")
    (tmp_path / "own/results.j2").write_text("It worked.")
    write_study(tmp_path, simulate(100), predictors=LINEAR, report={"templates": "own"})
    done = prespec("rehearse", "study.yaml", "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("This is a rehearsal.") and "[Rehearsal] Model:" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["own", "rehearsals", "study.yaml", "table.csv"]
    folder = tmp_path / "rehearsals/study"
    written = {path.name for path in folder.iterdir()}
    assert written == {"figures", "rehearsal-manifest.json", "report.html", "report.md", "results.json"}
    results = json.loads((folder / "results.json").read_text())
    jsonschema.validate(results, results_schema())
    assert next(iter(results)) == "rehearsal"
    page, text = ((folder / name).read_text() for name in ("report.html", "report.md"))
    assert "<title>Rehearsal: A test" in page and page.index("This is a rehearsal.") < page.index("Mine.")
    manuscript = text[text.index("## Methods") : text.index("## References")].splitlines()
    assert any("It worked." in line for line in manuscript)
    assert not [line for line in manuscript if line[:1].isalpha()]
    figures = list((folder / "figures").iterdir())
    assert figures and all(STAMP in path.read_text() for path in figures)


def test_it_never_shares_a_folder_with_a_report(study):
    rehearsal, report = pipeline.rehearse(study, jobs=1), pipeline.run(study, jobs=1)
    rehearsal.write("trial")
    rehearsal.write("trial")
    report.write("real")
    Path("link").symlink_to("reports/study")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for folder in "real", "reports/study", "other/../reports/Study/figures", "elsewhere/reports/study", "link":
        with pytest.raises(pipeline.InputError, match="real report"):
            rehearsal.write(folder, overwrite=True)
    with pytest.raises(pipeline.InputError, match="holds a rehearsal"):
        report.write("trial", overwrite=True)
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_no_command_takes_it_for_a_report(study):
    rehearsal = pipeline.rehearse(study, jobs=1)
    rehearsal.write("trial")
    for attempt in (
        lambda: verify_report(study, Path("trial")),
        lambda: diff_reports("trial", "trial"),
        lambda: pipeline.export(study, report="trial"),
        lambda: rehearsal.export("paper"),
        rehearsal.model,
    ):
        with pytest.raises(pipeline.InputError, match="rehearsal"):
            attempt()
    lock_plan(study)
    assert "after_report" not in study.with_suffix(".lock").read_text()


def test_the_lock_holds_for_all_but_the_outcomes(study, tmp_path):
    frame = simulate(100)

    def rehearsal(table, **keys):
        return pipeline.rehearse(write_study(tmp_path, table, **{"predictors": LINEAR} | keys), jobs=1)

    lock_plan(study)
    locked = rehearsal(frame)
    assert locked.results["plan"]["status"] == "locked"
    assert rehearsal(frame.assign(yb=frame.yb[::-1].to_numpy())).files == locked.files
    assert rehearsal(frame.drop(columns="yb")).results["plan"] == locked.results["plan"]
    with pytest.raises(pipeline.PlanRefusedError, match="values differ in a;"):
        rehearsal(frame.assign(a=frame.a + 1))
    with pytest.raises(pipeline.PlanRefusedError, match="predictor b: removed"):
        rehearsal(frame, predictors={"a": "linear"})
    # The lock is of the whole spec, even where a part cannot be rehearsed.
    study.with_suffix(".lock").unlink()
    data = {"path": "table.csv", "where": "yb >= 0"}
    lock_plan(write_study(tmp_path, frame, predictors=LINEAR, data=data))
    partly = rehearsal(frame.drop(columns="yb"), data=data).results
    assert partly["plan"]["status"] == "locked" and partly["rehearsal"]["not_rehearsed"]


def test_a_heading_called_references_does_not_end_the_marks(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/methods.j2").write_text('{{ ui.heading(2, "References") }}A real work.')
    (tmp_path / "own/results.j2").write_text('{{ ui.heading(2, "Results") }}It worked.')
    study = write_study(tmp_path, simulate(100), predictors=LINEAR, report={"templates": "own"})
    lines = pipeline.rehearse(study, jobs=1).files["report.md"].decode().splitlines()
    for text in "A real work.", "It worked.":
        assert "Rehearsal" in next(line for line in lines if text in line)

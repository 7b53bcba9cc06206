"""A run replaces its own spec's report as Prespec left it, and nothing else."""

import shutil
from pathlib import Path

import pytest

import pipeline
from pipeline.api.plan import write_plan
from pipeline.errors import InputError
from tests.support import prespec, simulate, spec_of, write_study

FRAME, OTHER_ROWS = simulate(120), simulate(120, seed=1)
OUT = Path("reports/study")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def study(folder, frame=FRAME, response="continuous", **keys):
    return write_study(Path(folder), frame, response, **keys)


def publish(spec, **options):
    pipeline.run(spec).write(OUT, **options)
    return contents()


def contents():
    return {path: path.read_bytes() for path in OUT.rglob("*") if path.is_file()}


@pytest.mark.parametrize("changed", [{}, {"predictors": {"b": "linear"}}])
def test_an_edited_file_is_kept_until_it_is_moved_or_given_up(changed):
    publish(study("."))
    (OUT / "results.json").write_text("mine")
    edited, spec = contents(), study(".", **changed)
    with pytest.raises(InputError, match=r"(?s)lose edits.*results\.json.*--overwrite"):
        publish(spec)
    assert contents() == edited
    (OUT / "results.json").rename(OUT / "mine.json")
    fresh = publish(spec)
    assert fresh[OUT / "mine.json"] == b"mine"
    (OUT / "results.json").write_text("mine")
    assert publish(spec, overwrite=True) == fresh


def test_other_line_endings_are_no_edit():
    publish(study("."))
    for path, content in contents().items():
        path.write_bytes(content.replace(b"\n", b"\r\n"))
    assert b'"seed": 2' in publish(study(".", seed=2))[OUT / "manifest.json"]


@pytest.mark.parametrize(
    "keys",
    [{"title": "Another", "response": "binary"}, {"title": "Another"}, {"response": "binary"}, {"frame": OTHER_ROWS}],
    ids=["all differs", "title", "response", "rows"],
)
def test_another_spec_of_the_same_name_is_refused(keys):
    first = publish(study("one"))
    with pytest.raises(InputError, match=r"(?s)report of another spec, one.study\.yaml.*--out.*--overwrite"):
        publish(study("two", **keys))
    assert contents() == first
    second = publish(study("two", **keys), overwrite=True)
    assert second != first
    with pytest.raises(InputError, match="another spec, two"):
        publish(study("one"))


def test_the_other_spec_is_recognised_though_it_has_been_edited_or_is_gone():
    publish(study("one"))
    study("one", seed=2)
    with pytest.raises(InputError, match="another spec, one"):
        publish(study("two", title="Another", predictors={"b": "linear"}))
    shutil.rmtree("one")
    with pytest.raises(InputError, match="another study, 'A test'"):
        publish(study("two", title="Another", response="binary"))


@pytest.mark.parametrize(
    "keys",
    [
        {"title": "Reworded"},
        {"title": "Reworded", "predictors": {"b": "linear"}},
        {"title": "Reworded", "frame": OTHER_ROWS, "seed": 3},
        {"response": "binary", "frame": OTHER_ROWS, "predictors": {"b": "linear"}},
    ],
)
def test_an_edited_spec_reruns_beside_a_namesake_and_a_second_checkout(keys):
    first = publish(study("one"))
    study("two", OTHER_ROWS[:90], "ordinal", title="Another", predictors={"c": "linear"})
    shutil.copytree(".", "../checkout")
    assert publish(study("one", **keys)) != first


def test_a_moved_renamed_and_edited_spec_reruns():
    first = publish(study("one"))
    Path("one").rename("analysis")
    spec = study("analysis", seed=2).rename("analysis/main.yaml")
    assert publish(spec) != first


def test_studies_from_python_are_told_apart():
    pipeline.run(spec_of("continuous"), FRAME).write(OUT)
    pipeline.run(spec_of("continuous", seed=2), OTHER_ROWS).write(OUT)
    with pytest.raises(InputError, match="another study"):
        pipeline.run(spec_of("binary", title="Another"), FRAME).write(OUT)


def test_a_plan_is_guarded_as_a_report_is():
    write_plan(study("one"), None)
    write_plan(study("one", seed=2), None)
    with pytest.raises(InputError, match="plan of another spec"):
        write_plan(study("two", title="Another"), None)
    (OUT / "plan.json").write_text("mine")
    with pytest.raises(InputError, match=r"lose edits.*plan\.json"):
        write_plan(Path("one/study.yaml"), None)


@pytest.mark.parametrize(("command", "name"), [("run", "results.json"), ("plan", "plan.json")])
def test_the_commands_way_out(command, name):
    assert prespec(command, study("."), cwd=".").returncode == 0
    written = contents()
    (OUT / name).write_text("mine")
    assert prespec(command, "study.yaml", cwd=".").returncode == 2
    assert prespec(command, "study.yaml", "--overwrite", cwd=".").returncode == 0
    assert contents() == written

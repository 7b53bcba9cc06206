"""What a lock shows of when things happened, and what the report says of it."""

import datetime
import shutil

import pytest
import yaml

import pipeline
from pipeline.api.lock import lock_plan
from pipeline.api.plan import write_plan
from pipeline.errors import PlanRefusedError
from pipeline.provenance.entries import _seal
from tests.report.pages import pages
from tests.support import simulate, write_study

FRAME = simulate(120)
SMALL = {"response": "continuous", "predictors": {"b": "linear"}}
TODAY = datetime.date.today().isoformat()
AMENDED = {"seed": 2, "amendments": [{"date": "2031-02-03", "reason": "A reviewer asked."}]}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **keys: write_study(tmp_path / "specs", FRAME, **SMALL | keys)


def entries(spec):
    return list(yaml.safe_load_all(spec.with_suffix(".lock").read_text("utf-8")))


def rewrite_last_entry(spec, **keys):
    *earlier, last = entries(spec)
    last |= keys
    last["sha256"] = _seal(last, earlier[-1]["sha256"] if earlier else None)
    spec.with_suffix(".lock").write_text(yaml.safe_dump_all([*earlier, last], sort_keys=False))


def lock_cautions(spec):
    return [caution["text"] for caution in pipeline.check(spec)["cautions"] if caution["topic"] == "lock"]


@pytest.mark.parametrize("command", [pipeline.run, pipeline.check, lock_plan])
def test_an_amendment_dated_before_its_lock_is_refused(study, command):
    lock_plan(study())
    rewrite_last_entry(study(), date="2020-06-15")

    def amended(date):
        return study(seed=2, amendments=[{"date": date, "reason": "Why not."}])

    with pytest.raises(PlanRefusedError, match=r"study\.yaml:\d+.*dated 2020-06-14, before .* 2020-06-15"):
        command(amended("2020-06-14"))
    assert command(amended("2020-06-15"))


def test_an_amendment_cannot_be_dated_before_the_data_arrived(study):
    spec = study()
    spec.with_name("table.csv").unlink()
    lock_plan(spec)
    rewrite_last_entry(spec, date="2020-01-01")
    lock_plan(study())
    with pytest.raises(PlanRefusedError, match=f"before the lock that it amends, of {TODAY}"):
        pipeline.check(study(seed=2, amendments=[{"date": "2020-02-02", "reason": "Before the data, honestly."}]))


def test_amendments_from_before_the_first_lock_keep_their_dates(study):
    spec = study(amendments=[{"date": "2001-01-01", "reason": "Protocol, second version."}])
    lock_plan(spec)
    assert pipeline.check(spec)["plan"]["status"] == "locked"
    assert lock_cautions(spec) == []


def test_a_backdated_amendment_that_a_lock_already_records_is_a_caution(study):
    lock_plan(study())
    lock_plan(study(**AMENDED))
    backdated = [{"date": "2001-01-01", "reason": "A reviewer asked."}]
    rewrite_last_entry(study(), amendments=backdated)
    (caution,) = lock_cautions(study(seed=2, amendments=backdated))
    assert "dated before the lock" in caution


@pytest.mark.parametrize("folder", ["reports/study", "out", "specs/results"])
def test_a_lock_records_a_report_that_came_first(study, folder):
    pipeline.run(study()).write(folder)
    spec = study(predictors={"b": "linear", "c": "linear"})
    assert "already been written" in lock_plan(spec)
    shutil.rmtree(folder)
    assert "already existed" in lock_cautions(spec)[0]


def test_the_cache_knows_of_a_report_that_was_written_far_away(study, tmp_path_factory):
    pipeline.run(study(), cache=True).write(tmp_path_factory.mktemp("far"))
    lock_plan(study())
    assert entries(study())[0]["after_report"]


def test_a_plan_another_specs_report_or_a_later_one_is_no_caution(study, tmp_path):
    write_plan(study(), None)
    pipeline.run(write_study(tmp_path / "other", FRAME, "binary")).write("reports/study")
    lock_plan(study())
    assert lock_cautions(study()) == []
    pipeline.run(study()).write("out")
    lock_plan(study(**AMENDED))
    assert lock_cautions(study(**AMENDED)) == []
    assert [entry.get("after_report") for entry in entries(study())] == [None, True]
    text = pipeline.run(study(**AMENDED, report={})).files["report.md"].decode()
    assert "and after a report had been written" in text.partition("Contents")[0]
    assert "amendment was recorded after a report" in text.partition("## Methods")[2]


HIDING = {
    "as built in": {},
    "empty": {"amendments.j2": "", "overview.j2": "", "cautions.j2": "", "methods.j2": "", "appendix.j2": ""},
    "captured": {"amendments.j2": '{% set _ %}{% include "default/amendments.j2" %}{% endset %}Nothing changed.'},
    "extended": {"amendments.j2": '{% include "default/amendments.j2" %}{% call ui.p() %}More.{% endcall %}'},
    "commented out": {"overview.j2": "<!--", "cautions.j2": "-->"},
    "marked safe": {"overview.j2": "{{ '<div hidden><style>table {display: none}</style>' | safe }}\n\n```"},
}


@pytest.mark.parametrize("templates", HIDING.values(), ids=HIDING)
def test_no_template_hides_the_amendments_or_the_hashes(study, tmp_path, templates):
    pipeline.run(study()).write("out")
    lock_plan(study())
    lock_plan(study(**AMENDED))
    for name, text in templates.items():
        (tmp_path / name).write_text(text)
    spec = study(**AMENDED, report={"templates": ".."} if templates else {})
    first, last = (entry["sha256"] for entry in entries(spec))
    for page in pages(pipeline.run(spec).files):
        assert page.table("Date", "Reason given") == [
            ["2031-02-03", "A reviewer asked.", "seed: 1 → 2", f"{TODAY}, after a report had been written"]
        ]
        assert (
            page.text.count(f"first entry of the lock has the SHA-256 {first}. The last, of {TODAY}, has {last}") == 1
        )
        assert "had already been written by then" in page.text
        assert not [tag for tag, attributes in page.tags if "hidden" in attributes]

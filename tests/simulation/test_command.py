"""What a simulation reads, refuses and writes."""

import json
import re
import shutil
from itertools import count
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import pipeline
from pipeline.api.export import export_study
from pipeline.api.plan import write_plan
from pipeline.parallel.workers import parallel_map
from pipeline.provenance.plan import split
from pipeline.report import terminal
from pipeline.simulation.margin import expected_margin
from pipeline.simulation.results import simulation_schema
from pipeline.simulation.simulate import Simulator
from pipeline.spec.assume import CannotSimulateError
from tests.simulation.studies import COMPETING, RESPONSES, STATED, SURVIVAL, prognosis, source_of, trial
from tests.support import prespec, simulate, spec_of, write_study

FEW = {"studies": 10, "test_rows": 1000}
OWN = FEW | {"prevalence": 0.4, "c": 0.7}
IN_WARDS = {"path": "not_yet.csv", "cluster": "ward"}
BY_ROW = {"predictors": STATED | {"arm": STATED["arm"] | {"per_cluster": False}}}
WARDS = {"icc": 0.1, "cluster_size": 5}


def test_the_studys_own_response_is_never_read():
    frame = simulate(120)
    frame.loc[::9, "b"] = np.nan
    data = {"path": "table.csv", "derive": {"died": "status == 1", "half": "c / 2"}, "where": ["a > 35"]}
    response = {"column": "died", "type": "survival", "time": "time", "horizons": [20], "strata": "s"}
    keys = spec_of(response, data=data, predictors={"b": "linear", "h*": "linear"}, missing="complete_case", assume=OWN)
    found = pipeline.simulate(keys, frame, jobs=1).results
    assert list(found["sizes"]) == [str((frame["a"] > 35).sum())]
    assert found["assumed"]["keeps_missing"] and found["parameters"] == 2
    for other in (frame.assign(status="?", time=-1), frame.drop(columns=["status", "time"])):
        assert pipeline.simulate(keys, other, jobs=1).results == found


def test_a_pilot_gives_what_the_same_table_of_its_own_would(tmp_path):
    own = write_study(tmp_path, simulate(120), assume=OWN | {"rows": 200})
    simulate(120)[["a", "b", "c", "g"]].to_csv(tmp_path / "pilot.csv", index=False)
    keys = spec_of(data="not_yet.csv", assume=OWN | {"rows": 200, "pilot": str(tmp_path / "pilot.csv")})
    assert pipeline.simulate(keys, jobs=1).results["sizes"] == pipeline.simulate(own, jobs=1).results["sizes"]
    assert split(source_of(keys).spec)[1]["assume.pilot"] == "pilot.csv"


@pytest.mark.parametrize("per_cluster", [None, True, False])
def test_a_stated_arm_is_independent_of_a_pilots_columns(per_cluster, tmp_path):
    pilot = simulate(40)[["a"]].assign(Arm="placebo", ward=np.arange(40) // 5).rename(columns={"a": "age"})
    pilot.to_csv(path := tmp_path / "pilot.csv", index=False)
    clustered = per_cluster is not None
    arm = {"shares": [0.25, 0.75]} | ({"per_cluster": per_cluster} if clustered else {})
    assume = FEW | {"pilot": str(path), "predictors": {"arm": arm}} | ({"icc": 0.1} if clustered else {})
    keys = trial("binary", assume, **({"data": IN_WARDS} if clustered else {}))
    population = Simulator(source_of(keys)).population
    frame = population.complete.frame
    assert (frame["arm"] == "drug").groupby(frame["age"]).mean().tolist() == pytest.approx([0.75] * 40, abs=0.003)
    assert population.is_per_cluster("arm") is bool(per_cluster)
    assert not clustered or set(np.bincount(population.clusters)) == {5}
    assert "from the 40 observations of a pilot" in report_of(keys, tmp_path / "out")


@pytest.mark.parametrize(("columns", "said"), [({}, "has no column 'arm'"), ({"arm": "placebo"}, "is never drug")])
def test_a_pilot_without_every_arm_is_refused(columns, said, tmp_path):
    simulate(40).rename(columns={"a": "age"}).assign(**columns).to_csv(path := tmp_path / "pilot.csv", index=False)
    with pytest.raises(pipeline.InputError, match=said):
        pipeline.simulate(trial("binary", {"pilot": str(path), "predictors": None}), jobs=1)


def test_the_cache_follows_the_table_and_the_assumptions(tmp_path):
    def slope(frame, **assume):
        path = write_study(tmp_path, frame, assume=OWN | assume)
        cached = pipeline.simulate(path, jobs=1, cache=True).results
        assert cached == pipeline.simulate(path, jobs=1, cache=True).results
        return cached["sizes"]["120"]["full"]["slope"]["median"]

    assert len({slope(simulate(120)), slope(simulate(120, seed=1)), slope(simulate(120, seed=1), c=0.8)}) == 3


def test_assumptions_are_no_part_of_the_plan():
    plain = {key: value for key, value in trial().items() if key != "assume"}
    assert split(source_of(trial()).spec)[0] == split(source_of(plain).spec)[0]


@pytest.mark.parametrize(
    ("keys", "place", "words"),
    [
        (trial("binary", {"prevalence": None}), "assume", "lack `prevalence`"),
        (trial("continuous", {"sd": None}), "assume", "lack `sd`"),
        (trial("count", {"mean": None}), "assume", "lack `mean`"),
        (trial("count", {"dispersion": None}), "assume", "lack `dispersion`"),
        (trial("categorical", {"shares": None}), "assume", "lack `shares`"),
        (trial("competing", {"competing": None}), "assume", "lack `competing`"),
        (trial("binary", {"effect": None}), "assume", "lack `effect`"),
        (trial("binary", {"rows": None}), "assume", "lack `rows`"),
        (prognosis("binary", {"c": None}), "assume", "lack `c`"),
        (trial("binary", {"predictors": None}), "assume", "no data yet"),
        (trial("binary", {"predictors": {"arm": STATED["arm"]}}), "assume.predictors", "distribution of age"),
        (trial("binary", {"predictors": STATED | {"agee": STATED["age"]}}), "agee", "Did you mean 'age'"),
        (trial("binary", {"predictors": STATED | {"arm": STATED["age"]}}), "arm", "has no mean"),
        (trial("binary", {"predictors": STATED | {"arm": {"shares": [0.5, 0.3, 0.2]}}}), "shares", "3 shares for"),
        (trial("binary", {"predictors": STATED | {"arm": {"shares": [0.5, 0.7]}}}), "shares", "add up to 1.2"),
        (trial("binary", {"predictors": None, "pilot": "none.csv"}), "assume.pilot", "no file"),
        (trial("binary", {"cluster_size": 5} | BY_ROW, data=IN_WARDS), "assume", "lack `icc`"),
        (trial("binary", WARDS, data=IN_WARDS), "predictors.arm", "lack `per_cluster`"),
        (trial("binary", {"prevalence": "25%"}), "prevalence", "Write 25% as 0.25"),
        (trial("binary", {"power": 80}), "power", "Write 25% as 0.25"),
        (trial("binary", {"predictors": STATED | {"arm": {"shares": [1, 2]}}}), "shares", "1:2 as [0.33, 0.67]"),
        (trial("binary", {"predictors": STATED | {"arm": {"shares": 0.5}}}), "shares", "two levels or more"),
        (trial("binary", {"predictors": STATED | {"age": {"shares": {"a": 0.5, "b": 0.5}}}}), "age.shares", "`levels`"),
        (trial("binary", {"predictors": STATED | {"y": STATED["arm"]}}), "predictors.y", "with `prevalence`"),
        (trial("binary", {"missing": {"y": 0.1}}), "missing.y", "Missing responses are not simulated"),
        (trial("binary", {"odds_ratio": 0.6}), "odds_ratio", "a log ratio"),
        (prognosis("binary", {"alpha": 0.01}), "alpha", "`purpose: effect`"),
        (trial("binary", {"icc": 0.1}, data=IN_WARDS), "assume", "lack `cluster_size`"),
        (trial("binary", {"icc": 0.1}), "assume.icc", "without `data.cluster`"),
        (trial("binary", {"sd": 1}), "assume.sd", "a binary response"),
        (trial("binary", {"c": 0.7, "r2": 0.2}), "assume.r2", "Keep one"),
        (trial("binary", {"effect": 2, "c": 0.6}), "assume.c", "effect alone gives 0.7"),
        (trial("binary", {"effect": 30}), "assume.effect", "log of the ratio"),
        (trial("binary", {"effect": [1, 2]}), "assume.effect", "arm=drug"),
        (trial("binary", {"missing": 0.1}), "assume.missing", "does not say what to do"),
        (trial("competing", {"competing": 0.7}), "assume.competing", "add up to 1"),
        (trial("survival", {"follow_up": 3}), "assume.follow_up", "before the horizon"),
        (prognosis("binary", {"c": 0.95, "importance": {"age": 0}}), "assume.c", "at most 0.8"),
        (prognosis("binary", {"effect": 1}, predictors={"age": "linear"}), "assume.effect", "`role: exposure`"),
        (trial("binary", {"prevalence": 0.0001}, budget={"justification": "Rare."}), "assume", "too rare"),
        (trial(models={"full": {"terms": ["age"]}}), "terms", "exposure 'arm' is not in"),
        (trial(models={"full": {"terms": ["arm", "weight"]}}), "terms", "not a predictor"),
        (trial(data={"path": "not_yet.csv", "weights": "w"}), "data.weights", "cannot be simulated"),
        (
            trial(
                "survival", {"predictors": STATED | {"start": STATED["age"]}}, response=SURVIVAL | {"entry": "start"}
            ),
            "response.entry",
            "changes over time",
        ),
        (prognosis("survival", response=SURVIVAL | {"entry": "start"}), "response.entry", "cannot be simulated"),
        (
            trial("continuous", WARDS, data=IN_WARDS, models={"full": {"random": ["intercept", "age"]}}),
            "random",
            "random slope cannot",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_lacking_impossible_or_unsupported_is_named(keys, place, words):
    with pytest.raises(pipeline.InputError) as raised:
        pipeline.simulate(keys, jobs=1)
    assert place in str(raised.value.problems[0].place)
    assert words in str(raised.value)
    if isinstance(raised.value, CannotSimulateError):
        assert pipeline.check(keys)["not_simulated"] == raised.value.problems[0].cause
    else:
        with pytest.raises(pipeline.InputError, match=re.escape(words)):
            pipeline.check(keys)


def test_check_refuses_impossible_assumptions_when_there_are_data_too():
    keys = spec_of(assume=OWN | {"importance": {"weight": 0}})
    with pytest.raises(pipeline.InputError, match="is named 'weight'"):
        pipeline.check(keys, simulate(600))


@pytest.mark.parametrize("kind", RESPONSES)
def test_the_report_states_each_kinds_assumptions(kind, tmp_path):
    said = {
        "continuous": "Its mean is 10, and its residuals are normal with an SD of 2",
        "binary": "The true odds ratio is 1.65 for drug vs placebo",
        "ordinal": "low (50%), mid (30%) and high (20%)",
        "categorical": "(outcome: rail)",
        "count": "variance μ + 0.5μ²",
        "survival": "Weibull, with shape 1.5",
        "competing": "no predictor affects directly, 20.0%",
    }
    pipeline.simulate(trial(kind, FEW, report={"formats": ["markdown"]}), jobs=1).write(tmp_path)
    assert said[kind] in (tmp_path / "simulation.md").read_text("utf-8")
    jsonschema.validate(pipeline.load_simulation(tmp_path), simulation_schema())


def report_of(keys, folder):
    pipeline.simulate(keys | {"report": {"formats": ["html"]}}, jobs=1).write(folder)
    return " ".join((folder / "simulation.html").read_text("utf-8").split())


def test_the_report_gives_each_arms_risk_and_how_clusters_are_allocated(tmp_path):
    arms = {"arm": {"levels": ["<i>usual</i>", "new *"], "role": "exposure"}}
    stated = {"arm": STATED["arm"] | {"per_cluster": True}}
    assume = FEW | WARDS | {"prevalence": 0.25, "effect": float(np.log(7 / 12)), "predictors": stated}
    page = report_of(trial("binary", assume, predictors=arms, data=IN_WARDS), tmp_path)
    assert "25.0% overall (30.0% for &lt;i&gt;usual&lt;/i&gt; and 20.0% for new *)" in page
    assert "about 40 of them" in page and "arm is the same throughout a cluster" in page
    assert "randomisation" not in page


@pytest.mark.parametrize("penalty", [1e-6, 0.5])
def test_a_model_that_meets_the_target_by_shrinking_too_much_is_said_to(penalty, tmp_path):
    models = {"ridge": {"penalty": {"method": "ridge", "lambda": penalty}}}
    keys = prognosis("binary", FEW | {"rows": 1000, "power": 0.5}, models=models, report={"formats": ["markdown"]})
    keys["predictors"]["arm"].pop("role")
    simulated = pipeline.simulate(keys, jobs=1)
    simulated.write(tmp_path)
    assert simulated.minimum_rows == 1000
    for text in (str(simulated), (tmp_path / "simulation.md").read_text("utf-8")):
        assert ("not extreme enough" in text) == (penalty == 0.5)


@pytest.mark.parametrize("terms", [["arm", "age"], ["arm*age"]])
def test_the_report_says_at_which_value_of_a_modifier_the_power_holds(terms, tmp_path):
    page = report_of(trial("binary", FEW, models={"m": {"terms": terms}}), tmp_path)
    assert ("Where an exposure interacts with age, these results are for its effect at" in page) == (len(terms) == 1)


def test_the_report_invents_no_length_of_follow_up(tmp_path):
    response = {key: value for key, value in SURVIVAL.items() if key != "horizons"}
    page = report_of(trial("survival", FEW, response=response), tmp_path)
    assert "by the end of follow-up is 40.0%" in page and "ends at" not in page


def test_a_stored_simulation_opens_and_a_newer_one_is_neither_read_nor_replaced(tmp_path):
    stored = pipeline.load_simulation(Path(__file__).with_name("format_1.json"))
    jsonschema.validate(stored, simulation_schema())
    (path := tmp_path / "simulation.json").write_text(newer := json.dumps(stored | {"format": 2}))
    with pytest.raises(pipeline.InputError, match="format 2; this one reads format 1"):
        pipeline.load_simulation(tmp_path)
    with pytest.raises(pipeline.InputError, match="format 2"):
        pipeline.simulate(trial("binary", FEW), jobs=1).write(tmp_path, overwrite=True)
    assert path.read_text() == newer
    path.write_text("[]")
    with pytest.raises(pipeline.InputError, match="no simulation here"):
        pipeline.load_simulation(path)


def test_the_plan_prints_its_simulation_and_what_each_of_rileys_sizes_rests_on(tmp_path):
    (path := tmp_path / "study.yaml").write_text(yaml.safe_dump(prognosis("binary", FEW, report={"formats": []})))
    printed = write_plan(path, tmp_path / "out")
    assert str(pipeline.simulate(path, jobs=1)) in printed
    assert "at a default Cox–Snell R²" in printed and "at the assumed model's Cox–Snell R²" in printed


def test_an_export_announces_the_simulation_that_it_repeats(tmp_path):
    (path := tmp_path / "study.yaml").write_text(yaml.safe_dump(prognosis("binary", FEW)))
    write_plan(path, tmp_path / "out")
    steps = []
    export_study(path, tmp_path / "out", None, None, overwrite=False, jobs=1, cache=False, on_step=steps.append)
    assert [step.split()[0] for step in steps] == ["simulating", "plan"]


def test_an_export_without_the_cache_writes_none(tmp_path):
    (path := tmp_path / "study.yaml").write_text(yaml.safe_dump(prognosis("binary", FEW)))
    write_plan(path, tmp_path / "out")
    (cache,) = (folder for folder in tmp_path.glob(".*") if folder.is_dir())
    shutil.rmtree(cache)
    export_study(path, tmp_path / "out", None, None, overwrite=False, jobs=1, cache=False)
    assert not cache.exists()


def test_long_work_says_how_long_it_will_take_off_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(terminal.time, "monotonic", count(step=6).__next__)
    with terminal.progress(forecast=True) as show:
        show("simulating")
        parallel_map(max, 0, range(10))
    said = ["simulating: 20% done, about 0:00:48 left", "simulating: 70% done, about 0:00:18 left"]
    assert capsys.readouterr().err.splitlines() == said


def test_the_expected_margin_has_the_assumed_shares():
    assert expected_margin(source_of(trial("binary")).spec, 250).y.sum() == 75
    assert np.bincount(expected_margin(source_of(trial("ordinal")).spec, 200).y.astype(int)).tolist() == [100, 60, 40]
    margin = expected_margin(source_of(trial("competing", {"censoring": 0}, response=COMPETING)).spec, 2000)
    assert (margin.y.sum(), margin.competing.sum()) == pytest.approx((600, 400), rel=0.02)


def test_the_command_shares_a_folder_with_a_run(tmp_path):
    label = "<b>Dose</b> | 用量 *"
    predictors = {"a": {"role": "exposure", "label": label}, "b": "linear"}
    assume = FEW | {"rows": [100, 2000], "prevalence": 0.4, "effect": 0.5}
    more = {"sensitivity": {"young": {"data": {"where": "a < 60"}}}, "subgroups": ["s"]}
    keys = spec_of(purpose="effect", predictors=predictors, assume=assume, **more)
    path = write_study(tmp_path, simulate(), **{key: keys[key] for key in keys.keys() - {"response"}})
    pipeline.run(path, jobs=1).write(out := tmp_path / "out")
    before = {file: file.read_bytes() for file in out.rglob("*.json")}
    path.write_text(yaml.safe_dump(keys | {"report": {}}, allow_unicode=True), "utf-8")
    done = prespec("simulate", "study.yaml", "--out", "out", "--jobs", "1", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Minimum: 2,000 rows" in done.stdout and "Not simulated: subgroups.s, sensitivity.young" in done.stdout
    assert {file: file.read_bytes() for file in before} == before
    written = json.loads((out / "simulation.json").read_bytes())
    assert (written["format"], written["minimum_rows"], written["sizes"]["2000"]["full"]["power"]) == (1, 2000, 1)
    page = (out / "simulation.html").read_text("utf-8")
    assert "&lt;b&gt;Dose&lt;/b&gt; | 用量 *" in page and label not in page
    assert (out / "simulation-figures/sizes.svg").is_file()


@pytest.mark.parametrize(
    ("kind", "assume"),
    [
        ("binary", {"prevalence": 0.01}),
        ("binary", {"prevalence": 0.99}),
        ("survival", {"prevalence": 0.001}),
        ("count", {"mean": 0.001}),
        ("ordinal", {"shares": [0.98, 0.01, 0.01]}),
        ("categorical", {"shares": [0.98, 0.01, 0.01]}),
    ],
    ids=str,
)
def test_a_size_that_expects_no_event_allows_no_parameter(kind, assume):
    keys = prognosis(kind, FEW | assume | {"rows": 10, "c": None}, budget={"justification": "A test."})
    assert pipeline.check(keys)["budget"]["sizes"]["10"]["allowed"] == 0

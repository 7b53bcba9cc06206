"""Seeded studies that cross kinds of response, imputation, clusters, searches, variants and external tables.

Each is held to what must be true of any study. PRESPEC_CROSSED sets how many there are of each family.
"""

import json
import os
import warnings
from dataclasses import dataclass
from itertools import product

import jsonschema
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, mean_squared_error, roc_auc_score

import pipeline
from pipeline.study.results import results_schema
from tests.report.pages import leaked_values, pages
from tests.support import RESPONSES, simulate, spec_of

ROWS = 320
METHODS = {
    "prespecified": {},
    "backward": {"select": {"method": "backward"}},
    "forward by p": {"select": {"method": "forward", "criterion": "p", "alpha": 0.2}},
    "subsets": {"select": {"method": "subsets", "criterion": "bic"}},
    "lasso": {"penalty": {"method": "lasso", "folds": 3}},
    "ridge": {"penalty": {"method": "ridge", "lambda": 0.05}},
    "shrunk": {"shrink": "heuristic"},
    "chosen": {"choose": {"among": ["small", "large"]}},
}
FACTORS = {
    "method": list(METHODS),
    "missing": [None, "impute", "complete_case", "impute"],
    "clustered": [False, True],
    "purpose": ["prediction", "effect", "exploration"],
    "interaction": [False, True],
    "stratified": [False, True],
}


@dataclass(frozen=True)
class Crossing:
    seed: int
    family: str
    method: str
    missing: str | None
    clustered: bool
    purpose: str
    interaction: bool
    stratified: bool

    def __str__(self):
        return "-".join(str(name if value is True else value) for name, value in vars(self).items() if value)

    def table(self, seed):
        frame = simulate(ROWS, seed).assign(site=np.arange(ROWS) // 5)
        if self.missing:
            frame.loc[np.random.default_rng(seed).random(ROWS) < 0.12, "b"] = np.nan
        return frame

    def spec(self, folder):
        terms = {"terms": ["*", "b:s"] if self.interaction else ["*"]}
        main = METHODS[self.method] | ({} if self.method == "chosen" else terms)
        strata = {"strata": "band"} if self.stratified and self.family == "survival" else {}
        data = {"path": str(folder / "study.csv"), "derive": {"band": "if_else(c > 0, 'high', 'low')"}}
        role = {"role": "exposure"} if self.purpose == "effect" else {}
        imputing = {"method": "impute", "imputations": 3} if self.missing == "impute" else self.missing
        return spec_of(
            RESPONSES[self.family] | strata,
            purpose=self.purpose,
            seed=self.seed,
            data=data | {"where": "a > 28"} | ({"cluster": "site"} if self.clustered else {}),
            predictors={"a": {"knots": 3}, "b": {"type": "linear"} | role, "g": "categorical", "s": "categorical"},
            models={"main": main, "small": {"terms": ["a", "b"]}, "large": terms},
            validation={"bootstrap": 6, "folds": 3, "repeats": 1, "external": {"later": str(folder / "later.csv")}},
            sensitivity={
                "unchanged": {"data": {"derive": {"unused": "c + 1"}}},
                "older": {"data": {"where": ["a > 28", "a > 40"]}},
            },
            report={},
            **({"missing": imputing} if imputing else {}),
        )


def crossings(per_family):
    """Each factor's levels come up equally often, in an order of its own."""
    families = [family for _, family in product(range(per_family), RESPONSES)]
    random = np.random.default_rng(2027)
    columns = [
        [levels[place % len(levels)] for place in random.permutation(len(families))] for levels in FACTORS.values()
    ]
    return [Crossing(seed, *row) for seed, row in enumerate(zip(families, *columns, strict=True), 1)]


def run_strictly(spec, frame=None):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("error", UserWarning)
        report = pipeline.run(spec, frame, jobs=1)
        return report, report.files


def estimates(model):
    return {name: row["estimate"] for name, row in model["coefficients"].items()}


@pytest.mark.parametrize("crossing", crossings(int(os.environ.get("PRESPEC_CROSSED", 4))), ids=str)
def test_any_study(crossing, tmp_path):
    frame, later = crossing.table(crossing.seed), crossing.table(crossing.seed + 1000)
    frame.to_csv(tmp_path / "study.csv", index=False)
    later.to_csv(tmp_path / "later.csv", index=False)
    spec = crossing.spec(tmp_path)
    report, files = run_strictly(spec)
    results = json.loads(files["results.json"])
    jsonschema.validate(results, results_schema())
    check_the_rows(crossing, frame, results)
    check_the_inference(crossing, results)
    check_the_validation(results)
    check_the_variants(results)
    check_the_external_table(crossing, later, report, tmp_path)
    check_the_report(crossing, results, files)
    check_other_units(crossing, frame, spec, results)


def check_the_rows(crossing, frame, results):
    data, eligible = results["data"], frame[frame.a > 28]
    assert data["rows_used"] == (eligible.b.count() if crossing.missing == "complete_case" else len(eligible))
    assert data["rows_read"] - sum(step["removed"] for step in data["flow"]) == data["rows_used"]
    assert results["characteristics"]["overall"]["n"] == data["rows_used"]
    assert data.get("clusters") == (eligible.site.nunique() if crossing.clustered else None)


def check_the_inference(crossing, results):
    for name, model in results["models"].items():
        classical = name != "main" or crossing.method == "prespecified"
        assert ("tests" in model) == classical
        for row in (*model["coefficients"].values(), *model["effects"].values()):
            assert ("p" in row) == classical
            if classical:
                assert row["low"] < row["estimate"] < row["high"]
                assert (row["p"] < 0.05) == (row["low"] * row["high"] > 0)
        if classical:
            assert (model["test_kind"] == "Wald") == (crossing.clustered or crossing.missing == "impute")
    weights = [row.get("aic_weight") or 0 for row in results["comparison"]["criteria"].values()]
    distinct = {round(row["aic"], 6) for row in results["comparison"]["criteria"].values()}
    assert sum(weights) == pytest.approx(1)
    assert np.count_nonzero(weights) == len(distinct)


def check_the_validation(results):
    """No interval leaves its metric's range, and whatever was not estimated is among the cautions."""
    for model in results["models"].values():
        for name, metric in model["cross_validation"]["metrics"].items():
            if name not in ("r2", "slope"):
                assert 0 <= metric["low"] <= metric["estimate"] <= metric["high"]
    cautioned = sum(caution["topic"] == "not estimated" for caution in results["cautions"])
    assert cautioned == len(results.get("not_estimated", ()))


def check_the_variants(results):
    main, variants = results["models"]["main"], results["sensitivity"]
    assert estimates(variants["unchanged"]) == pytest.approx(estimates(main))
    assert variants["older"]["data"]["rows_used"] < results["data"]["rows_used"]
    assert variants["older"]["family"] == main["family"]
    for key in variants["older"]["effects"].keys() & main["effects"].keys():
        assert [variants["older"]["effects"][key][end] for end in ("start", "end")] == [
            main["effects"][key][end] for end in ("start", "end")
        ]


def check_the_external_table(crossing, later, report, folder):
    """Its metrics are those of the predictions that the saved model file gives."""
    report.write(folder / "out")
    later = later.dropna() if crossing.missing == "complete_case" else later
    predicted = pipeline.load_model(folder / "out/models/main.json").predict(later)
    pd.testing.assert_frame_equal(predicted, report.model().predict(later))
    assert report.results["external"]["later"]["rows_used"] == len(later)
    assert predicted.drop(columns="flags").notna().all(axis=None)
    metrics = report.results["models"]["main"]["external"]["later"]["metrics"]
    observed = later[RESPONSES[crossing.family]["column"]]
    if "mse" in metrics:
        assert metrics["mse"]["estimate"] == pytest.approx(mean_squared_error(observed, predicted.predicted))
    if crossing.family == "binary":
        assert metrics["brier"]["estimate"] == pytest.approx(brier_score_loss(observed, predicted.predicted))
        assert metrics["c"]["estimate"] == pytest.approx(roc_auc_score(observed, predicted.predicted.round(11)))


def check_the_report(crossing, results, files):
    html, markdown = pages(files)
    assert html.tables == markdown.tables
    assert leaked_values(html) == []
    first_screen = html.text.partition(" Contents ")[0]
    for caution in results["cautions"]:
        assert caution["text"] in first_screen
    method = {"backward": "backward", "forward by p": "forward", "chosen": "cho", "shrunk": "shr", "subsets": "subset"}
    if crossing.method != "prespecified":
        assert method.get(crossing.method, crossing.method) in first_screen.lower()
    methods = html.text.rpartition(" were analysed. ")[2].partition("Reporting topics")[0]
    assert ("imputed" in methods) == (crossing.missing == "impute")
    assert ("cluster" in methods) == crossing.clustered
    if crossing.method in ("lasso", "ridge"):
        assert "least squares regression" not in first_screen.lower().replace("penalised least squares", "")


def check_other_units(crossing, frame, spec, results):
    """A predictor's unit changes no fit."""
    fitted = {key: value for key, value in spec.items() if key != "sensitivity"}
    fitted |= {"validation": "none", "report": {"formats": []}}
    rescaled, _ = run_strictly(fitted, frame.assign(b=frame.b * 1024))
    for name, model in rescaled.results["models"].items():
        assert model["terms"] == results["models"][name]["terms"]
        assert model["fit"]["loglik"] == pytest.approx(results["models"][name]["fit"]["loglik"], rel=1e-6)

"""What each kind of model says of itself, against what a study with it does."""

import pytest

from pipeline.spec.model_kinds import model_kind
from pipeline.spec.models import ModelSpec
from tests.support import run, simulate

MODELS = {
    "plain": {},
    "firth": {"penalty": {"method": "firth"}},
    "searched": {"select": {"method": "backward", "criterion": "bic"}},
    "tested": {"select": {"method": "forward", "criterion": "p"}},
    "lasso": {"penalty": {"method": "lasso", "folds": 3, "lambda": "cv_1se"}},
    "ridge": {"penalty": {"method": "ridge", "lambda": 0.1}},
    "ridge_by_net": {"penalty": {"method": "elastic_net", "alpha": 0, "lambda": 0.1}},
    "shrunk": {"shrink": "heuristic"},
    "searched_and_shrunk": {"select": {"method": "subsets", "criterion": "bic"}, "shrink": "heuristic"},
    "chosen": {"choose": {"among": ["plain", "searched"]}},
}
KINDS = {name: model_kind({n: ModelSpec.model_validate(keys) for n, keys in MODELS.items()}, name) for name in MODELS}


def test_each_kind_describes_its_results():
    frame = simulate().assign(b=lambda rows: rows.b.mask(rows.index % 6 == 0))
    results = run(frame, models=MODELS, missing={"method": "impute", "imputations": 3}).results
    for name, kind in KINDS.items():
        model = results["models"][name]
        assert ("se" in model["coefficients"]["b"]) == kind.classical, name
        assert ("fmi" in model["coefficients"]["b"]) == ("Rubin" in kind.pooling), name
        assert ("c" not in model["terms"]) == kind.selects_terms, name
        assert ("penalty" in model) == kind.penalised == ("stacked" in kind.pooling), name
        assert ("selection" in model or "rule" in model.get("penalty", {})) == kind.data_driven, name
        assert (name in results["comparison"]["criteria"]) == kind.ranked_by_aic, name


@pytest.mark.parametrize(
    ("name", "qualifier", "repeated"),
    [
        ("plain", "", "fitting"),
        ("searched", " with backward elimination by BIC", "selection, fitting"),
        ("lasso", " with a lasso penalty", "tuning, fitting"),
        ("ridge", " with a ridge penalty", "fitting"),
        ("shrunk", " with heuristic shrinkage", "fitting, shrinkage"),
        (
            "searched_and_shrunk",
            " with best subset selection by BIC, then heuristic shrinkage",
            "selection, fitting, shrinkage",
        ),
        ("chosen", " with a choice by AIC among 2 models", "selection, fitting, the choice among candidates"),
    ],
)
def test_a_title_names_every_step_that_saw_the_response(name, qualifier, repeated):
    assert KINDS[name].title("linear regression") == "linear regression" + qualifier
    assert ", ".join(KINDS[name].repeated) == repeated


def test_no_two_kinds_share_a_name():
    assert len({kind.method for kind in KINDS.values()}) == len(KINDS)

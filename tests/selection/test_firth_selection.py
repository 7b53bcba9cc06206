"""Searches and choices under Firth's penalty, against a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import chi2

from pipeline.errors import InputError
from pipeline.models.sample import Sample
from pipeline.spec.model_kinds import model_kind
from pipeline.spec.models import ModelSpec
from tests.support import model, run, simulate

FIRTH = {"penalty": {"method": "firth"}}
FRAME = simulate(80).assign(
    a=lambda rows: (rows.a - 50) / 10, rare=lambda rows: ((rows.yb == 1) & (rows.index < 24)).astype(float)
)
TERMS = ["a", "b", "c", "rare"]
FORMS = dict.fromkeys(TERMS, "linear")
CHOICE = {
    "best": {"choose": {"among": ["one", "two"]}},
    "one": FIRTH | {"terms": ["a", "rare"]},
    "two": FIRTH | {"terms": ["b", "c", "rare"]},
}


def firth(free, penalised):
    """The penalised deviance and the coefficients, with the penalty of the `penalised` columns."""
    x, z = (np.column_stack([np.ones(len(FRAME)), FRAME[list(terms)]]) for terms in (free, penalised))

    def deviance(beta):
        risk = expit(x @ beta)
        loglik = np.log(np.where(FRAME.yb, risk, 1 - risk)).sum()
        return -2 * loglik - np.linalg.slogdet(z.T * (risk * (1 - risk)) @ z)[1]

    fit = minimize(deviance, np.zeros(x.shape[1]))
    return fit.fun, fit.x


def searched(**keys):
    return model(FRAME, predictors=FORMS, models={"m": FIRTH | {"select": keys}})


@pytest.mark.parametrize("method", ["forward", "backward"])
def test_each_test_takes_the_larger_models_penalty(method):
    search, kept = searched(method=method, criterion="p")["selection"], set(TERMS if method == "backward" else [])
    assert search["steps"]
    for moves in search["candidates"]:
        for move in moves:
            larger = kept | {move["term"]}
            p = chi2.sf(firth(larger - {move["term"]}, larger)[0] - firth(larger, larger)[0], 1)
            assert move["margin"] == pytest.approx(np.log(p / 0.05) * (1 if method == "backward" else -1), abs=1e-4)
        kept ^= {move["term"] for move in moves[:1]}


@pytest.mark.parametrize("method", ["forward", "backward", "subsets"])
def test_aic_takes_the_penalty_of_every_term_and_the_refit_its_own(method):
    result = searched(method=method)
    path, kept = result["selection"]["paths"]["forward"], []
    for step in path["steps"]:
        kept.append(step["term"])
        change = firth(kept, TERMS)[0] + 2 * len(kept) - firth([], TERMS)[0]
        assert step["aic"] - path["start"]["aic"] == pytest.approx(change, abs=1e-5)
    assert "rare" in result["terms"]
    assert len(result["terms"]) < len(kept) == len(TERMS)
    slopes = [result["coefficients"][term]["estimate"] for term in result["terms"]]
    assert slopes == pytest.approx(firth(result["terms"], result["terms"])[1][1:], abs=1e-4)
    assert "p" not in result["coefficients"]["rare"]


def test_a_choice_takes_the_penalty_of_all_candidates():
    best = model(FRAME, predictors=FORMS, models=CHOICE)
    aic = best["selection"]["aic"]
    expected = firth(["b", "c", "rare"], TERMS)[0] + 2 - firth(["a", "rare"], TERMS)[0]
    assert aic["two"] - aic["one"] == pytest.approx(expected, abs=1e-5)
    assert best["family"] == "Firth's logistic regression"


@pytest.mark.parametrize("name", ["best", "aic", "p"])
def test_a_resample_is_treated_as_its_rows_would_be(name):
    models = CHOICE | {by: FIRTH | {"select": {"method": "backward", "criterion": by}} for by in ("aic", "p")}
    counts = np.random.default_rng(0).multinomial(80, np.full(80, 1 / 80), 3)
    sample = Sample(counts.astype(float), step="bootstrap", numbers=(0, 1, 2))
    fits = run(FRAME, predictors=FORMS, models=models).values[f"procedure:{name}"].fit(sample).fits
    for fit, drawn in zip(fits, counts, strict=True):
        rows = FRAME.loc[FRAME.index.repeat(drawn)].reset_index(drop=True)
        expected = run(rows, predictors=FORMS, models=models).values[f"fit:{name}"].only
        assert fit.terms == expected.terms
        assert fit.deviance == pytest.approx(expected.deviance)


def test_candidates_have_the_penalty_all_or_none():
    with pytest.raises(InputError, match="Firth's penalty"):
        run(FRAME, predictors=FORMS, models=CHOICE | {"two": {"terms": ["b"]}})


def test_a_shuffle_is_chosen_as_its_table_would_be():
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(80), (4, 1)), axis=1)
    sample = Sample(np.ones((4, 80)), step="permutation", numbers=(0, 1, 2, 3))
    fits = run(FRAME, predictors=FORMS, models=CHOICE).values["procedure:best"].fit_shuffled(sample, orders).fits
    for fit, order in zip(fits, orders, strict=True):
        rows = FRAME.take(order).reset_index(drop=True).assign(yb=FRAME.yb)
        expected = run(rows, predictors=FORMS, models=CHOICE).values["fit:best"].only
        assert (fit.model, fit.deviance) == (expected.model, pytest.approx(expected.deviance))


def test_their_kinds_name_the_penalty_and_claim_no_tests():
    keys = CHOICE | {"searched": FIRTH | {"select": {"method": "forward"}}}
    for name in ("best", "searched"):
        kind = model_kind({model: ModelSpec.model_validate(each) for model, each in keys.items()}, name)
        assert kind.method.endswith("with Firth's penalty")
        assert (kind.classical, kind.ranked_by_aic, kind.data_driven) == (False, False, True)

"""A variable's draw by the response's likelihood, which `compatible` explains."""

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.steps.imputation.compatible import (
    MAX_LEVELS,
    ResponseModel,
    level_log_odds,
    neighbours,
    pick,
    shifted_candidates,
)
from pipeline.steps.imputation.layout import multiplied
from pipeline.steps.imputation.regression import drawn_means
from pipeline.steps.imputation.state import State, Target

_CHUNK_ROWS = 5_000


def weighted_pick(state: State, target: Target, usable: Bools, model: ResponseModel, coefficients: Floats) -> Ints:
    """Places by the response's likelihood. The candidates' regression is fitted to all the completed rows.

    The donors alone would not do: without the response in it, they are a selected sample.
    """
    matrix, recipients, random = state.matrix, target.recipients, state.random
    support, places = target.support, state.places[target.number]
    is_factor = bool(state.table.variables[target.number].encoding.levels)
    current = support.columns.take(places, 0) if is_factor else support.scores.take(places)[:, None]
    means, loadings = drawn_means(matrix, state.gram, current, state.counts, usable, state.kept, random)
    if clusters := state.layout.clusters:
        means += clusters.drawn_intercepts(current @ loadings - means, np.ones(len(matrix), bool), random)
    distinct, levels = support.levels
    if len(distinct) <= MAX_LEVELS:
        candidates = np.tile(distinct, (len(recipients), 1))
        priors = level_log_odds(levels.take(places), len(distinct), means, state.counts, random).take(recipients, 0)
    else:
        candidates = (
            places.take(neighbours(means, recipients, random))
            if is_factor
            else shifted_candidates(support, places, means[:, 0] / (loadings[0, 0] or 1), recipients, random)
        )
        candidates[:, 0], priors = places.take(recipients), np.zeros((len(recipients), 1))
    chosen = np.empty(len(recipients), np.intp)
    for start in range(0, len(recipients), _CHUNK_ROWS):
        part = slice(start, start + _CHUNK_ROWS)
        eta, valid = _eta(state, target, recipients[part], candidates[part], coefficients)
        log_weights = priors[part] + model.likelihood.at(eta + model.offsets[recipients[part], None], recipients[part])
        chosen[part] = pick(np.where(valid, log_weights, -1e100), random)
    return candidates[np.arange(len(recipients)), chosen]


def _eta(state: State, target: Target, rows: Ints, candidates: Ints, coefficients: Floats) -> tuple[Floats, Bools]:
    """(E, m, K) linear predictors of the rows with each candidate's value, and where its derived ones are valid."""
    spans, block = state.layout.spans, state.matrix.take(rows, 0)
    columns, valid = state.columns(target, rows, candidates)
    block[:, target.dependent] = 0
    eta = (block @ coefficients.T)[:, None] + sum(
        values @ coefficients[:, spans[number]].T for number, values in columns.items()
    )
    for product in state.structure.interactions:
        if span := target.products.get(product):
            factors = [columns[part] if part in columns else block[:, None, spans[part]] for part in product]
            eta += multiplied(factors) @ coefficients[:, span].T
    return eta.transpose(2, 0, 1), valid

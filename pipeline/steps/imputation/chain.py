"""Chained equations. One matrix of cross-products serves every variable's regression, and is kept up to date."""

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Floats, Ints
from pipeline.steps.imputation.by_likelihood import weighted_pick
from pipeline.steps.imputation.by_matching import matched, matched_clusters
from pipeline.steps.imputation.compatible import (
    ResponseModel,
)
from pipeline.steps.imputation.layout import RESPONSE, Layout, Response, Structure, places_in
from pipeline.steps.imputation.regression import MAX_INPUTS, CrossProducts
from pipeline.steps.imputation.state import State, Target
from pipeline.steps.imputation.support import Support
from pipeline.steps.imputation.variables import Encoded

SWEEPS = 5
MAX_MODIFIERS = 3
_CLOSE_SWEEPS = 2
_RARELY_MISSING = 0.01
# Below this, matching's bias in a linear predictor's slope is too slight to be worth slower draws.
_OFTEN_MISSING = 0.05
_ROWS_PER_SLOPE = 4
# Each weighted sweep keeps about the missing share of what is left of the start's bias.
_BIAS_LEFT, _MOST_WEIGHTED_SWEEPS = 0.02, 15
# Two parts of an interaction that one row lacks are drawn in turn, each given the other, and so move more slowly.
# The sweeps are multiplied by 1 plus this times the share of such rows among the incomplete.
_JOINTLY_MISSING = 4


@frozen
class Draw:
    """One imputation."""

    values: dict[str, Floats]
    """For each incomplete variable that is not derived, what replaces its missing values. A level is its number."""
    moments: Floats
    """The cross-products of the variables' completed columns and a constant."""


class Chain:
    """Holds only the given rows, so no other can be a donor or shape a regression.

    Each is held once, with its count as a weight: the copies of a row share their imputed values.
    """

    def __init__(self, table: Encoded, rows: Ints, counts: Floats, response: Response, structure: Structure) -> None:
        self.table, self.rows, self.counts, self.structure = table, rows, counts, structure
        self.layout = layout = Layout(table, rows, response, structure)
        scaled = layout.start * np.sqrt(counts)[:, None]
        self.gram = scaled.T @ scaled
        self.kept = slice(layout.constant, layout.spans[RESPONSE].stop)
        self.response_columns = np.r_[: layout.constant + 1, *map(layout.products.get, structure.interactions)]
        """Those of the response's own regression."""
        likelihood, slopes = response.likelihood, len(self.response_columns)
        if likelihood and (slopes > MAX_INPUTS or _ROWS_PER_SLOPE * slopes * likelihood.equations > len(rows)):
            likelihood = None
        self._beats_matching = bool(likelihood and likelihood.beats_matching(counts, slopes - 1))
        self.likelihood = likelihood and likelihood.with_censoring(counts, slopes - 1)
        self.missing = table.missing.take(rows, 1)
        lacking = self.missing.sum(axis=1)
        self.targets = [
            self._target(number)
            for number in np.argsort(lacking, kind="stable").tolist()
            if lacking[number] and number not in structure.derived
        ]
        self.supports = {target.number: target.support for target in self.targets}
        self.blind = np.ones(len(self.gram), bool)
        self.blind[layout.involving([RESPONSE])] = False
        self.weighted_sweeps = max((self._sweeps_for(target) for target in self.targets if target.weighted), default=0)

    def _sweeps_for(self, target: Target) -> int:
        """By the share of information that is missing, in which rows with a rare response count for more."""
        partners = (part for term in self.structure.interactions if target.number in term for part in term)
        missing = self.missing[list({target.number, *partners})]
        incomplete = missing.any(axis=0)
        slowness = 1 + (missing.sum(axis=0) > 1).sum() / incomplete.sum() * _JOINTLY_MISSING
        squares = self.layout.start[:, self.kept] ** 2
        share = np.clip((incomplete @ squares / squares.sum(axis=0)).max(), _BIAS_LEFT, 0.99)
        return int(np.ceil(min(np.log(_BIAS_LEFT) / np.log(share), _MOST_WEIGHTED_SWEEPS) * slowness))

    @property
    def weighted(self) -> tuple[str, ...]:
        """The variables that are drawn by the response's likelihood."""
        return tuple(self.table.variables[target.number].name for target in self.targets if target.weighted)

    def _is_shrunk_by_matching(self, number: int) -> bool:
        return self._beats_matching and bool(self.missing[number] @ self.counts >= _OFTEN_MISSING * self.counts.sum())

    def _target(self, number: int) -> Target:
        layout, structure, variable = self.layout, self.structure, self.table.variables[number]
        recipients, donors = np.flatnonzero(self.missing[number]), np.flatnonzero(~self.missing[number])
        derived = {other: entry for other, entry in structure.derived.items() if variable.name in entry.inputs}
        changed = [number, *derived]
        sole = [other for other, entry in derived.items() if len(entry.inputs) == 1]
        matched = places_in(layout.spans[each] for each in (number, *sole))
        partners = dict.fromkeys(
            part for term in structure.interactions if not set(term).isdisjoint(changed) for part in term
        )
        modifiers: list[int] = []
        for part in (part for part in partners if part not in changed):
            columns = range(layout.constant)[layout.spans[part]]
            modifiers += columns if self.table.variables[part].encoding.levels else columns[:1]
        of_cluster, is_number = number in structure.cluster_level, not variable.encoding.levels
        nonlinear = partners or derived or (is_number and variable.encoding.df > 1)
        weighted = bool(self.likelihood and not of_cluster and (nonlinear or self._is_shrunk_by_matching(number)))
        root_counts = np.sqrt(self.counts.take(recipients))[:, None]
        left_out = layout.start.take(recipients, 0) * root_counts
        support = Support(
            self.table.values(variable.name)[self.rows[donors]], layout.start[:, layout.spans[number]].take(donors, 0)
        )
        return Target(
            number,
            recipients,
            donors,
            root_counts,
            derived,
            matched,
            CrossProducts(self.gram, left_out, len(donors), self.kept).whitening(matched),
            {product: span for product, span in layout.products.items() if not set(product).isdisjoint(changed)},
            layout.involving(changed),
            np.array(modifiers[:MAX_MODIFIERS], np.intp),
            of_cluster,
            weighted,
            support.extended(variable, structure.ranges.get(number)) if weighted and is_number else support,
        )

    def draw(self, random: np.random.Generator) -> Draw:
        layout, targets = self.layout, self.targets
        places = {target.number: (~self.missing[target.number]).cumsum() - 1 for target in targets}
        state = State(
            table=self.table,
            rows=self.rows,
            counts=self.counts,
            structure=self.structure,
            layout=layout,
            kept=self.kept,
            missing=self.missing,
            supports=self.supports,
            matrix=layout.start.copy(),
            gram=self.gram.copy(),
            places=places,
            random=random,
        )
        model = self.likelihood and ResponseModel(self.likelihood, self.response_columns, self.counts, layout.clusters)
        # The first sweep uses only the columns imputed by then, which starts the chain near its equilibrium.
        unfilled = np.zeros(len(self.gram), int)
        for target in targets:
            unfilled[target.dependent] += 1
        sweeps = max(SWEEPS if len(targets) > 1 else 1, 1 + self.weighted_sweeps)
        for sweep in range(sweeps):
            left = sweeps - sweep
            coefficients = model.draw(state.matrix, random) if model and left <= self.weighted_sweeps else None
            for target in targets:
                if sweep and left > 1 and len(target.recipients) < _RARELY_MISSING * len(self.rows):
                    continue
                usable = unfilled == 0
                usable[target.dependent] = False
                if not sweep:
                    unfilled[target.dependent] -= 1
                if model and coefficients is not None and target.weighted:
                    chosen = weighted_pick(state, target, usable & self.blind, model, coefficients)
                else:
                    usable[layout.setting] = False
                    matcher = matched_clusters if target.of_cluster else matched
                    closely = left <= _CLOSE_SWEEPS and not target.weighted
                    chosen = matcher(state, target, usable, closely=closely)
                # Means over clusters change little from one sweep to the next, and a lone target never reads its own.
                state.assign(target, chosen, with_means=len(targets) > 1 and (left % 2 == 0 or not sweep))
        return Draw(
            {self.table.variables[t.number].name: t.support.values[places[t.number][t.recipients]] for t in targets},
            state.gram[: layout.constant + 1, : layout.constant + 1],
        )

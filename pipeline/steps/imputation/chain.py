"""Chained equations. One matrix of cross-products serves every variable's regression, and is kept up to date."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.steps.imputation.matching import match
from pipeline.steps.imputation.variables import Encoded

SWEEPS = 5
MAX_DIMENSIONS = 4
MAX_MODIFIERS = 3
MAX_INPUTS = 200
_ROUGH_SWEEPS = 3
_ROWS_PER_INPUT = 3
_RARELY_MISSING = 0.01

RESPONSE = -1
Product = tuple[int, ...]
"""The numbers of the variables whose columns are multiplied. `RESPONSE` may be one of them."""


@dataclass(frozen=True)
class _Target:
    """A variable with missing values. Recipients are the rows that lack it, and donors those that have it."""

    number: int
    span: slice
    recipients: Ints
    donors: Ints
    donor_counts: Floats
    whitening: Floats
    """(df, d): from its columns to uncorrelated ones of unit variance among the donors."""
    products: dict[Product, slice]
    dependent: Ints
    """The columns that depend on it: its own, then those of its products."""
    modifiers: Ints
    """The columns that it interacts with. Its residual variance varies with them, so donors are matched on them too."""


@dataclass(frozen=True)
class Draw:
    """One imputation."""

    donors: dict[str, Ints]
    """For each incomplete variable, the donor row of each missing value."""
    moments: Floats
    """The cross-products of the variables' completed columns and a constant."""


class Chain:
    """Holds only the given rows, so no other can be a donor or shape a regression.

    Each is held once, with its count as a weight: the copies of a row share their imputed values.
    """

    def __init__(
        self,
        table: Encoded,
        rows: Ints,
        counts: Floats,
        response: Floats,
        products: Sequence[Product] = (),
        interactions: Sequence[Product] = (),
    ) -> None:
        self.table, self.rows, self.counts, self.interactions = table, rows, counts, interactions
        self.constant = table.spans[-1].stop
        self.response = slice(self.constant + 1, self.constant + 1 + response.shape[1])
        start = np.hstack([table.matrix[rows], np.ones((len(rows), 1)), response])
        blocks = [self._multiply(start, product) for product in products]
        self.start = np.hstack([start, *blocks]) if blocks else start
        self.root_counts = np.sqrt(counts)[:, None]
        scaled = self.start * self.root_counts
        self.gram = scaled.T @ scaled
        edges = np.cumsum([start.shape[1], *(block.shape[1] for block in blocks)])
        places = {product: slice(edges[i], edges[i + 1]) for i, product in enumerate(products)}
        missing = table.missing[:, rows]
        fewest_missing_first = np.argsort(missing.sum(axis=1), kind="stable").tolist()
        self.targets = [
            self._target(number, missing[number], places) for number in fewest_missing_first if missing[number].any()
        ]

    def _multiply(self, matrix: Floats, product: Product) -> Floats:
        factors = (matrix[:, self.response if part == RESPONSE else self.table.spans[part]] for part in product)
        return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(matrix), -1), factors)

    def _target(self, number: int, missing: Bools, places: dict[Product, slice]) -> _Target:
        span, total = self.table.spans[number], self.counts @ ~missing
        # Missing values are still zeros, so these sums are the donors' alone.
        mean = self.gram[self.constant, span] / total
        variances, axes = np.linalg.eigh(self.gram[span, span] / total - np.outer(mean, mean))
        varying = variances > 1e-9
        whitening = axes[:, varying] / np.sqrt(variances[varying]) if varying.any() else np.zeros((len(mean), 1))
        products = {product: place for product, place in places.items() if number in product}
        dependent = np.r_[span, *products.values()]
        partners = dict.fromkeys(
            part for term in self.interactions if number in term for part in term if part != number
        )
        modifiers: list[int] = []
        for part in partners:
            columns = range(self.constant)[self.table.spans[part]]
            modifiers += columns if self.table.variables[part].encoding.levels else columns[:1]
        return _Target(
            number,
            span,
            np.flatnonzero(missing),
            np.flatnonzero(~missing),
            self.counts[~missing],
            whitening,
            products,
            dependent,
            np.array(modifiers[:MAX_MODIFIERS], np.intp),
        )

    def draw(self, random: np.random.Generator) -> Draw:
        matrix, gram = self.start.copy(), self.gram.copy()
        # The first sweep uses only the columns imputed by then, which starts the chain near its equilibrium.
        unfilled = np.zeros(len(gram), int)
        for target in self.targets:
            unfilled[target.dependent] += 1
        donors = {}
        sweeps = SWEEPS if len(self.targets) > 1 else 1
        for sweep in range(sweeps):
            last = sweep == sweeps - 1
            for target in self.targets:
                if sweep and not last and len(target.recipients) < _RARELY_MISSING * len(self.rows):
                    continue
                usable = unfilled == 0
                usable[target.dependent] = False
                unfilled[target.dependent] -= not sweep
                matched = self._redraw(matrix, gram, target, usable, last or sweep >= _ROUGH_SWEEPS, random)
                donors[self.table.variables[target.number].name] = self.rows[matched]
        return Draw(donors, gram[: self.constant + 1, : self.constant + 1])

    def _redraw(
        self, matrix: Floats, gram: Floats, target: _Target, usable: Bools, closely: bool, random: np.random.Generator
    ) -> Ints:
        """Impute one variable anew, in place. Early sweeps only move the chain, and need not match `closely`."""
        block, root_counts = matrix.take(target.recipients, 0), self.root_counts.take(target.recipients, 0)
        scaled = block * root_counts
        estimated, error = self._regress(gram, scaled, target, usable, MAX_DIMENSIONS if closely else 1, random)
        means, error = matrix @ estimated, block @ error
        if closely and len(target.modifiers):
            means = np.hstack([means, matrix[:, target.modifiers]])
            error = np.pad(error, [(0, 0), (0, len(target.modifiers))])
        fitted = means.take(target.recipients, 0)
        chosen = match(
            means.take(target.donors, 0), fitted, fitted + error, target.donor_counts, random, resample=closely
        )
        donors = target.donors[chosen]

        block[:, target.span] = matrix[donors, target.span]
        for product, span in target.products.items():
            block[:, span] = self._multiply(block, product)
        for span in (target.span, *target.products.values()):
            matrix[target.recipients, span] = block[:, span]
            change = block[:, span] * root_counts - scaled[:, span]
            gram[span] += change.T @ scaled
            scaled[:, span] += change
            gram[:, span] += scaled.T @ change
        return donors

    def _regress(
        self, gram: Floats, scaled: Floats, target: _Target, usable: Bools, dimensions: int, random: np.random.Generator
    ) -> Floats:
        """(2, q, d): the donors' coefficients for the target's leading canonical variates, and a posterior error.

        `scaled` holds the recipients' weighted rows, whose cross-products are taken off those of all rows.
        """
        cross = (gram[:, target.span] - scaled.T @ scaled[:, target.span]) @ target.whitening
        sums = gram[self.constant] - scaled[:, self.constant] @ scaled
        total = sums[self.constant]
        cross -= sums[:, None] * (cross[self.constant] / total)
        inputs = usable.nonzero()[0]
        most_inputs = min(
            MAX_INPUTS, max(len(target.donors) // _ROWS_PER_INPUT, self.response.stop - self.constant + 1)
        )
        if len(inputs) > most_inputs:
            inputs = self._most_correlated(gram, cross, inputs, most_inputs)
            donor_gram = gram[np.ix_(inputs, inputs)] - scaled[:, inputs].T @ scaled[:, inputs]
        else:
            donor_gram = (gram - scaled.T @ scaled).take(inputs, 0).take(inputs, 1)
        # A ridge prior worth one row identifies collinear columns, and levels that no donor has.
        donor_gram.flat[:: len(inputs) + 1] += inputs != self.constant
        cross, width = cross[inputs], cross.shape[1]
        kept = min(dimensions, width)
        noise = np.linalg.cholesky(donor_gram) @ random.standard_normal((len(inputs), kept))
        solved = np.linalg.solve(donor_gram, np.concatenate([cross, noise], axis=1))
        estimated, explained = solved[:, :width], cross.T @ solved[:, :width]
        if width > 1:
            sizes, axes = np.linalg.eigh(explained)
            estimated, explained = estimated @ axes[:, ::-1][:, :kept], sizes[::-1][:kept]
            # An eigenvector's sign depends on rounding, and the draws must not.
            estimated *= np.sign(estimated[np.abs(estimated).argmax(axis=0), np.arange(kept)])
        residual = np.maximum(total - explained.ravel(), 0)
        coefficients = np.zeros((2, len(gram), kept))
        coefficients[0, inputs] = estimated
        coefficients[1, inputs] = solved[:, width:] * np.sqrt(
            residual / random.chisquare(max(total - len(inputs), 1), kept)
        )
        return coefficients

    def _most_correlated(self, gram: Floats, cross: Floats, inputs: Ints, most_inputs: int) -> Ints:
        """The constant, the response, and the inputs most correlated with the target."""
        squares = np.diag(gram) - gram[self.constant] ** 2 / gram[self.constant, self.constant]
        strength = np.vecdot(cross, cross) / (squares + 1)
        strength[self.constant : self.response.stop] = np.inf
        return inputs[np.argsort(-strength[inputs], kind="stable")[:most_inputs]]

"""The linear regression of one variable's columns on others, from cross-products."""

from typing import NamedTuple

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints

MAX_DIMENSIONS = 4
MAX_INPUTS = 200
_ROWS_PER_INPUT = 3


class Variates(NamedTuple):
    """For the leading d canonical variates of a variable's columns, which have zero mean and unit variance."""

    loadings: Floats
    """(q, d): from its columns and the constant to the variates. The other rows are zero."""
    estimated: Floats
    """(q, d): the coefficients that predict them."""
    error: Floats
    """(q, d): added to those, it gives a draw from their posterior."""


@frozen
class CrossProducts:
    """Of the rows that a regression is fitted to."""

    gram: Floats
    """(q, q), of those and of the rows `left_out`."""
    left_out: Floats
    """(m, q), each times the root of its count."""
    rows: int
    kept: slice
    """The constant, then the columns of the response. A regression with too many inputs never drops these."""

    def whitening(self, columns: Ints) -> Floats:
        """(q, d): from these columns and the constant to uncorrelated columns of zero mean and unit variance."""
        both = np.array([*columns.tolist(), self.kept.start])
        part = self.left_out.take(both, 1)
        moments = self.gram[both[:, None], both] - part.T @ part
        moments /= moments[-1, -1]
        covariance = moments[:-1, :-1] - moments[:-1, -1:] * moments[-1, :-1]
        variances, axes = np.linalg.eigh(covariance) if len(columns) > 1 else (covariance[0], np.ones((1, 1)))
        varying = variances > 1e-9
        weights = axes[:, varying] / np.sqrt(variances[varying]) if varying.any() else np.zeros((len(columns), 1))
        whitening = np.zeros((len(self.gram), weights.shape[1]))
        whitening[columns], whitening[self.kept.start] = weights, -moments[-1, :-1].dot(weights)
        return whitening

    def regress(self, whitening: Floats, usable: Bools, dimensions: int, random: np.random.Generator) -> Variates:
        """Of the whitened columns on the `usable` ones."""
        # NumPy has no triangular solver, and the checks in SciPy's take longer than these small systems do.
        from scipy.linalg.lapack import dposv, dtrtrs

        gram, left_out, constant = self.gram, self.left_out, self.kept.start
        inputs = usable.nonzero()[0]
        most_inputs = min(MAX_INPUTS, max(self.rows // _ROWS_PER_INPUT, self.kept.stop - constant + 1))
        if len(inputs) > most_inputs:
            cross = gram @ whitening - left_out.T @ (left_out @ whitening)
            total = gram[constant, constant] - left_out[:, constant] @ left_out[:, constant]
            inputs = self._most_correlated(cross, inputs, most_inputs)
            cross, own = cross[inputs], gram[np.ix_(inputs, inputs)] - left_out[:, inputs].T @ left_out[:, inputs]
        else:
            moments = gram - left_out.T.dot(left_out)
            total, moments = moments[constant, constant], moments.take(inputs, 0)
            cross, own = moments.dot(whitening), moments.take(inputs, 1)
        # A ridge prior worth one row identifies collinear columns, and levels that no donor has.
        own.flat[:: len(inputs) + 1] += inputs != constant
        width = cross.shape[1]
        kept = min(dimensions, width)
        lower, estimated, failed = dposv(own.T, cross, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("An imputation model's cross-products are not positive definite.")
        noise, _ = dtrtrs(lower, random.standard_normal((len(inputs), kept)), lower=True, trans=True)
        explained, loadings = cross.T.dot(estimated), whitening
        if width > 1:
            sizes, axes = np.linalg.eigh(explained)
            axes, explained = axes[:, ::-1][:, :kept], sizes[::-1][:kept]
            estimated = estimated @ axes
            # An eigenvector's sign depends on rounding, and the draws must not.
            signs = np.sign(estimated[np.abs(estimated).argmax(axis=0), np.arange(kept)])
            estimated, loadings = estimated * signs, whitening @ axes * signs
        variance = np.maximum(total - explained.ravel(), 0) / random.chisquare(max(total - len(inputs), 1), kept)
        coefficients, error = np.zeros((len(gram), kept)), np.zeros((len(gram), kept))
        coefficients[inputs], error[inputs] = estimated, noise * np.sqrt(variance)
        return Variates(loadings, coefficients, error)

    def _most_correlated(self, cross: Floats, inputs: Ints, most_inputs: int) -> Ints:
        constant = self.gram[self.kept.start]
        squares = np.diag(self.gram) - constant**2 / constant[self.kept.start]
        strength = np.vecdot(cross, cross) / (squares + 1)
        strength[self.kept] = np.inf
        return inputs[np.argsort(-strength[inputs], kind="stable")[:most_inputs]]


def drawn_means(
    matrix: Floats,
    gram: Floats,
    values: Floats,
    counts: Floats,
    usable: Bools,
    kept: slice,
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Every row's means of the canonical variates of (n, df) values, from a posterior draw, and their loadings."""
    size, weighted = len(gram), values.T * counts
    joint = np.empty((size + len(weighted),) * 2)
    joint[:size, :size], joint[size:, :size], joint[size:, size:] = gram, weighted @ matrix, weighted @ values
    joint[:size, size:] = joint[size:, :size].T
    products, columns = CrossProducts(joint, joint[:0], len(matrix), kept), np.arange(size, len(joint))
    variates = products.regress(products.whitening(columns), usable, MAX_DIMENSIONS, random)
    return matrix @ (variates.estimated + variates.error)[:size], variates.loadings[size:]

"""The fit that the checks look at, and the shape of what they find."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.design.matrix import Design
from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.basis import Basis
from pipeline.models.columns import SharedColumns
from pipeline.models.events import Events
from pipeline.models.families.firth import unpenalised
from pipeline.models.family import Family, Point
from pipeline.models.information import Curvature
from pipeline.models.sample import random_stream
from pipeline.models.sampling import Test
from pipeline.models.solver import ALIASED, Solution, maximise
from pipeline.procedure.fits import Fit
from pipeline.procedure.regression import Regression

LEVEL = 0.05
MAX_POINTS = 300
_EXTREMES = 10


@dataclass(frozen=True)
class DiagnosedFit:
    """A converged fit on centred columns, none of them aliased."""

    family: Family
    matrix: Floats
    solution: Solution
    terms: dict[str, Ints]
    """Each term's columns. It is empty if the columns are a penalised or shrunk model's linear predictor."""
    seed: int
    products: dict[str, Floats]
    """For each interaction, the (p, q) combinations of the columns that give its products in the data's units."""

    @property
    def rows(self) -> int:
        return len(self.matrix)

    @cached_property
    def columns(self) -> SharedColumns:
        return SharedColumns(self.matrix)

    @cached_property
    def eta(self) -> Floats:
        """(E, n)"""
        return self.columns.times(self.solution.slopes)[0]

    @cached_property
    def point(self) -> Point:
        return self.family.on(np.ones((1, self.rows))).at(self.solution.ancillary, self.eta[None], self.columns)

    @cached_property
    def means(self) -> Floats:
        """(T, n): what is expected of each of the family's targets."""
        ancillary, eta = self.solution.ancillary, self.eta[None]
        return self.family.expected(self.family.baseline(ancillary, eta, np.ones((1, self.rows))), eta)[0]

    @cached_property
    def events(self) -> Events:
        return Events(self.family.outcome, self.matrix, self.eta[0])

    @property
    def residual_df(self) -> int:
        return self.rows - 1 - self.matrix.shape[1]

    @property
    def varies(self) -> bool:
        """Whether the model predicts differently for some rows."""
        return bool(np.ptp(self.eta, axis=1).max() > 1e-8 * np.sqrt(self.family.unit))

    def random(self, purpose: str) -> np.random.Generator:
        return random_stream(self.seed, "diagnostics", purpose)

    def score_test(self, extra: Floats) -> Test | None:
        """That the (n, q) columns add nothing. None if the model spans them already."""
        columns = SharedColumns(np.hstack([self.matrix, extra - extra.mean(axis=0)]))
        information, gradient = self.point.information(columns), columns.sums(self.point.residual).reshape(1, -1)
        old = np.tile(np.arange(columns.width) < self.matrix.shape[1], self.family.equations)[None]
        small, big = (Curvature(information, free, 1e3 * ALIASED) for free in (old, np.ones_like(old)))
        before, after = (float(one.step(self.point.ancillary_gradient, gradient)[2][0]) for one in (small, big))
        df, gain = int(big.free.sum() - small.free.sum()), after - before
        if df < 1 or not np.isfinite(gain):
            return None
        if not self.family.estimates_dispersion:
            return Test.of(gain, df)
        left, rest = self.residual_df - df, float(self.solution.deviance[0])
        return Test.of(gain * left / max(rest - gain, 1e-16 * rest), df, left) if left > 0 else None


def diagnosed_fit(regression: Regression, fit: Fit, seed: int) -> DiagnosedFit | None:
    """The model on the first imputation. A penalty biases the slopes on purpose, and the checks would find only
    that, so a penalised or shrunk model is checked through a regression on its linear predictor."""
    family, counts = regression.family, np.ones((1, len(regression.family.outcome)))
    if fit.maximum_likelihood:
        basis = regression.submodel_bases[0]
        used, matrix, slopes = fit.kept_columns & ~fit.aliased, basis.columns.matrix, basis.from_design(fit.slopes)
    else:
        matrix, slopes = regression.columns[0].times(fit.slopes[None])[0].T, np.eye(family.equations)
        used = matrix.std(axis=0) > 0
    while True:
        columns = SharedColumns(matrix if used.all() else matrix[:, used])
        solution = maximise(family, columns, counts, (fit.ancillary[None], slopes[None][..., used]))
        free = np.asarray(solution.free.reshape(solution.slopes.shape[1:]).any(axis=0))
        if not solution.converged[0]:
            return None
        if free.all():
            break
        # This imputation aliases a column that another does not.
        used[used] = free
    terms, products = _terms(fit.design, basis, used) if fit.maximum_likelihood else ({}, {})
    return DiagnosedFit(unpenalised(family), columns.matrix, solution, terms, seed, products)


def _terms(design: Design, basis: Basis, used: Bools) -> tuple[dict[str, Ints], dict[str, Floats]]:
    owners = design.column_terms[used]
    places = {term: np.flatnonzero(owners == term) for term in dict.fromkeys(owners)}
    products = {}
    if interactions := [term for term in places if len(design.terms[term]) > 1]:
        raw = basis.from_design(np.linalg.inv(design.to_raw(np.eye(len(used)))[1]))[np.ix_(used, used)]
        products = {design.term_names[term]: np.linalg.qr(raw[places[term]].T)[0] for term in interactions}
    return {design.term_names[term]: columns for term, columns in places.items()}, products


def _key(values: Floats) -> Floats:
    """For sorting and grouping: values that differ only by a processor's rounding are tied."""
    return np.round((values - values.min()) / (np.ptp(values) or 1), 9)


def thinned(x: Floats, y: Floats) -> Floats:
    """(2, m): all points if they are few; else the most extreme, and others evenly spread along x."""
    order = np.argsort(_key(x), kind="stable")
    if len(x) > MAX_POINTS:
        by_y = np.argsort(_key(y), kind="stable")
        even = order[np.linspace(0, len(x) - 1, MAX_POINTS - 2 * _EXTREMES).astype(np.intp)]
        order = np.unique(np.concatenate([even, by_y[:_EXTREMES], by_y[-_EXTREMES:]]))
    return np.array([x[order], y[order]])


def binned(x: Floats, count: int, *values: Floats) -> Floats:
    """(2 + len(values), m): the size and means of about `count` equal groups along x. Ties stay together."""
    key = _key(x)
    groups = np.searchsorted(np.quantile(key, np.arange(1, count) / count, method="lower"), key)
    sizes = np.bincount(groups)
    held = sizes > 0
    return np.array([sizes[held], *(np.bincount(groups, one)[held] / sizes[held] for one in (x, *values))])


def level_line(x: Floats, height: float) -> Floats:
    return np.array([[x.min(), x.max()], [height, height]])

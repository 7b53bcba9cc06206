"""Repeated cross-validation: run the whole procedure without each fold, and score it on that fold."""

from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.sample import blocks
from pipeline.models.slope import calibration_slope
from pipeline.parallel.workers import parallel_map
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.responses.sums import Tallies
from pipeline.validation.bootstrap import Attempts
from pipeline.validation.draws import Folds
from pipeline.validation.scoring import Scoring, stacked, unless_unscored


@dataclass(frozen=True)
class HeldOut:
    attempts: Attempts
    folds: int
    tallies: Tallies
    """Each fit on the fold that it left out."""
    slopes: Floats
    """For each repeat, the calibration slope of all rows' held-out predictions."""
    unscored: float
    """The share of the held-out rows that their fit could not predict."""


@dataclass(frozen=True)
class _Job:
    procedure: Procedure
    final: Fits
    scoring: Scoring
    folds: Folds


def cross_validate(procedure: Procedure, final: Fits, scoring: Scoring, folds: Folds) -> HeldOut:
    repeats, rows = folds.assigned.shape
    parts = parallel_map(
        _run_block, _Job(procedure, final, scoring, folds), blocks(folds.count, rows, procedure.block_limit)
    )
    attempts = Attempts.joined([attempts for attempts, _, _ in parts])
    eta, predicted = np.zeros((repeats, scoring.family.equations, rows)), np.zeros((repeats, rows))
    for number, values in zip(attempts.numbers, (part for _, _, etas in parts for part in etas), strict=True):
        repeat, fold = divmod(number, folds.folds)
        held = folds.assigned[repeat] == fold
        eta[repeat][:, held], predicted[repeat, held] = values, 1
    slopes = [calibration_slope(scoring.family, None, eta[part], predicted[part]) for part in blocks(repeats, rows)]
    tallies = stacked([tallies for _, tallies, _ in parts])
    unscored = float(tallies["unscored"].sum() / predicted.sum()) if tallies else 0.0
    return HeldOut(attempts, folds.folds, unless_unscored(tallies, unscored), np.concatenate(slopes), unscored)


def _run_block(job: _Job, numbers: range) -> tuple[Attempts, Tallies, list[Floats]]:
    sample = job.folds.sample(numbers)
    fits = job.procedure.fit(sample, job.final.only)
    attempts = Attempts.of(fits, sample, job.procedure.rows, job.final.only)
    if not fits.fits:
        return attempts, {}, []
    held = 1 - sample.counts[fits.succeeded]
    (tallies,) = job.scoring.tally(fits.baseline, fits.eta, [held])
    # Each fit's mean is taken off, since a fold's intercept moves against the rows that it left out.
    etas = [eta[:, rows > 0] - eta.mean(axis=1, keepdims=True) for eta, rows in zip(fits.eta, held, strict=True)]
    return attempts, tallies, etas

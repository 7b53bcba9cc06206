"""The bootstrap and cross-validation of each model, and what is reported of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.data.cohort import Cohort
from pipeline.data.resamples import read_resamples
from pipeline.errors import Caution, InputError
from pipeline.models.outcome import Outcome
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.spec.load import Source
from pipeline.study.dag import Node
from pipeline.validation import summary
from pipeline.validation.bootstrap import MAX_FAILED, Replicates, apparent, bootstrap
from pipeline.validation.cross_validation import HeldOut, cross_validate
from pipeline.validation.draws import Folds, Resamples
from pipeline.validation.scoring import Scoring


def nodes(source: Source) -> Iterator[Node]:
    spec, plan = source.spec, source.spec.validation
    if plan.bootstrap:
        given = source.home / plan.bootstrap if isinstance(plan.bootstrap, str) else plan.bootstrap
        yield Node("resamples", resamples, ("cohort",), {"given": given, "seed": spec.seed})
    if plan.folds:
        options = {"given": plan.folds, "repeats": plan.repeats, "seed": spec.seed}
        yield Node("folds", folds, ("cohort", "outcome"), options)
    # A prespecified model's stability is the yardstick for a searched one's.
    trace = not all(model.textbook for model in spec.models.values())
    for name in spec.models:
        fitted = (f"procedure:{name}", f"fit:{name}")
        scored = (*fitted, f"scoring:{name}")
        boot = f"bootstrap:{name}" if plan.bootstrap else None
        cross = f"cross_validation:{name}" if plan.folds else None
        yield Node(f"scoring:{name}", scoring, fitted, {"thresholds": plan.thresholds}, timed_as=boot or cross)
        if boot:
            yield Node(boot, bootstrap, (*scored, "resamples"), {"trace": trace}, store=True)
        if cross:
            yield Node(cross, cross_validate, (*scored, "folds"), store=True)
        inputs = (*scored[1:], boot, cross)
        yield Node(f"performance:{name}", performance, inputs, {"name": name}, (), timed_as=boot or cross)


def resamples(cohort: Cohort, *, given: int | Path, seed: int) -> Resamples:
    rows = len(cohort.response)
    if isinstance(given, int):
        return Resamples(given, rows, seed, cohort.clusters)
    listed = read_resamples(given, rows, any_size=cohort.clusters is not None)
    return Resamples(len(listed), rows, seed, given=listed)


def folds(cohort: Cohort, outcome: Outcome, *, given: int | str, repeats: int, seed: int) -> Folds:
    place, clusters = ("validation", "folds"), cohort.clusters
    units = len(outcome) if clusters is None else int(clusters.max()) + 1
    if isinstance(given, int):
        if given > units:
            cause = f"There are {given} folds and only {units} {'rows' if clusters is None else 'clusters'}."
            raise InputError.at(place, cause, "Ask for fewer folds.")
        return Folds.drawn(outcome.y, clusters, given, repeats, seed)
    assigned = cohort.folds[given]
    if clusters is not None and np.unique([clusters, assigned], axis=1).shape[1] > units:
        raise InputError.at(place, f"The folds in {given!r} split a cluster.", "Give each cluster one fold.")
    return Folds(assigned[None], int(assigned.max()) + 1, seed)


def scoring(procedure: Procedure, final: Fits, *, thresholds: tuple[float, ...]) -> Scoring:
    return Scoring.around(procedure.family, final.baseline, final.fitted_eta, thresholds)


def performance(
    final: Fits, scoring: Scoring, replicates: Replicates | None, held_out: HeldOut | None, *, name: str
) -> dict[str, Any]:
    seen = apparent(scoring, final)
    model = {
        "bootstrap": replicates and summary.summarise_bootstrap(scoring, seen, replicates),
        "cross_validation": held_out and summary.summarise_folds(scoring, held_out),
        "calibration": summary.calibration_curves(scoring, seen, replicates, held_out),
        "decision": summary.decision_curves(scoring, seen, replicates, held_out) or None,
    }
    cautions = [
        Caution(
            "validation",
            f"The model {name} failed in {done.attempts.failed} of {done.attempts.total} {what} "
            f"({', '.join(done.attempts.failures)}). That is over {MAX_FAILED:.0%}, so they give no corrected figure.",
        )
        for what, done in (("resamples", replicates), ("folds", held_out))
        if done and not done.attempts.trusted
    ]
    return {"models": {name: model}, "cautions": cautions}

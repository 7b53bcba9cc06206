"""Minimise a quadratic plus the penalty, by Newton's steps on the groups that are not at zero.

Every step lowers the objective. A group leaves when a step carries it through zero, and enters when its pull beats
its penalty, so that zeros are exact.
"""

import numpy as np

from pipeline.models.arrays import Bools, Floats, row_dot
from pipeline.models.penalised.hessians import Hessian
from pipeline.models.penalised.penalty import Face, Penalty

_MAX_STEPS = 500
_HALVINGS = 20
_QUICK = 0.05
# A block of fewer cells than this costs less to carry along than to split.
_WORTH_SPLITTING = 1_500


def minimise(
    hessian: Hessian, penalty: Penalty, theta: Floats, pull: Floats, tolerance: Floats
) -> tuple[Floats, Floats, Bools]:
    """The coordinates where the optimality conditions hold to each tolerance, the pull there, and who got there."""
    slow = np.zeros(len(theta), bool)
    return _descend(hessian, penalty, theta, pull, tolerance, np.ones(theta.shape, bool), slow, _MAX_STEPS)


def _descend(
    hessian: Hessian,
    penalty: Penalty,
    theta: Floats,
    pull: Floats,
    tolerance: Floats,
    allowed: Bools,
    slow: Bools,
    steps: int,
) -> tuple[Floats, Floats, Bools]:
    last_active, last_violation = None, np.full(len(theta), np.inf)
    for left in range(steps, 0, -1):
        face = penalty.face(theta, pull)
        violation = face.violation
        running, found = violation > tolerance, violation <= tolerance
        if not running.any():
            break
        if last_active is not None:
            slow = slow | ((violation > _QUICK * last_violation) & (face.active == last_active).all(axis=1))
        if 2 * running.sum() <= len(running) and theta.size > _WORTH_SPLITTING:
            which, theta, pull = np.flatnonzero(running), theta.copy(), pull.copy()
            part = hessian.take(which)
            state = theta[which], pull[which], tolerance[which], allowed[which], slow[which]
            theta[which], pull[which], found[which] = _descend(part, penalty.take(which), *state, left)
            hessian.put(which, part)
            break
        if not allowed.all():
            face = face.within(allowed)
        newton = hessian.solve(penalty, face, slow & running) * running[:, None]
        step, change, stopped, slow = _search(hessian, penalty, theta, pull, face, newton)
        theta, pull = theta + step, pull - change
        # None may enter until a step has run its full length on what is left, or groups could take turns for ever.
        cut = np.asarray(stopped.any(axis=1, keepdims=True))
        allowed = (face.active & ~stopped) | ~cut
        last_active, last_violation = face.active, np.where(cut[:, 0], np.inf, violation)
    return theta, pull, found


def _search(
    hessian: Hessian, penalty: Penalty, theta: Floats, pull: Floats, face: Face, newton: Floats
) -> tuple[Floats, Floats, Bools, Bools]:
    """A step that lowers the objective, its change to the pull, the groups it stops at zero, and who had to halve it.

    The whole step is tried first, then as much of it as brings the first group to zero.
    """
    inward = -penalty.groups.sums(face.heading * newton)
    reach = np.where((inward > 0) & (penalty.lasso > 0), face.size / inward, np.inf)
    promise = row_dot(face.imbalance, newton)
    share, halved = np.ones(len(theta)), np.zeros(len(theta), bool)
    for attempt in range(_HALVINGS):
        stopped = reach <= share[:, None]
        step = np.where(stopped, -theta, share[:, None] * newton)
        change = hessian.times(step)
        gain = row_dot(step, pull - change / 2) - penalty.rise(theta, step)
        poor = ~(gain >= 0.1 * share * np.abs(promise))
        if not poor.any():
            break
        first = reach.min(axis=1)
        halving = poor & ((attempt > 0) | (first >= 1))
        halved |= halving
        share = np.where(halving, share / 2, np.where(poor, first, share))
        if attempt == _HALVINGS - 2:
            share[poor] = 0
    return step, change, stopped, halved

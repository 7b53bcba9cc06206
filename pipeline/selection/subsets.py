"""Exact best subsets, by branch and bound.

A node of the tree is a model with some of its terms still open. Its i-th child drops the i-th open term and closes
those before it, so every subset is met once. A child is made only if the bounds leave room, in it or below it, for
a model that some goal would accept. Nodes with equally many open slopes are pooled and handled together.
"""

from collections.abc import Sequence

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.selection.goals import Goal
from pipeline.selection.nodes import Layout, Nodes, drop_costs, nodes_of, swept
from pipeline.selection.submodels import Batch, Submodels, Tried

_CHUNK_CELLS = 400_000
_MAX_WAITING_CELLS = 20_000_000


def search_subsets(submodels: Submodels, full: Batch, goals: Sequence[Goal]) -> None:
    """Offer the goals every admissible submodel of `full` that they could accept."""
    tree = _Tree(submodels, goals, full)
    tree.descend(full)
    if submodels.quadratic:
        tree.exchange()
        tree.explore()
    for nodes in nodes_of(submodels, full, full.kept & ~submodels.terms.forced):
        tree.put(nodes)
    while tree.pools:
        tree.branch(tree.next())


class _Tree:
    def __init__(self, submodels: Submodels, goals: Sequence[Goal], full: Batch) -> None:
        self.submodels, self.terms, self.goals = submodels, submodels.terms, goals
        self.pools: dict[int, list[Nodes]] = {}
        self.waiting = 0
        self.root = submodels.around(full)[0].shape
        self.information = np.zeros((submodels.members, *self.root.profile.shape[1:]))
        self.information[full.member] = self.root.profile

    def offer(self, tried: Tried) -> None:
        if len(self.terms.nested):
            tried = tried.take(self.terms.orphans(tried.kept).sum(axis=1) == 0)
        for goal in self.goals:
            goal.offer(tried)

    def descend(self, full: Batch) -> None:
        """Give the goals good incumbents: the models that backward elimination would meet if the likelihood were
        quadratic. They only tighten the bounds, so terms are ranked roughly."""
        self.offer(full.tried)
        terms, (solved, *_), indices = self.terms, full.solved, np.arange(len(full))
        kept, slopes, covariance = full.kept.copy(), solved.slopes.copy(), self.root.inverse.copy()
        path = []
        while (droppable := terms.droppable(kept)).any():
            wald = terms.total(np.nan_to_num(slopes**2 / np.einsum("bjj->bj", covariance), posinf=0)) / terms.widths
            weakest = len(terms) - 1 - np.where(droppable, np.clip(wald, 0, 1e300), np.inf)[:, ::-1].argmin(axis=1)
            kept[indices, weakest] = False
            for member, slope in np.argwhere(terms.slope_terms == weakest[:, None]):
                if (row := covariance[member, slope].copy())[slope] > 0:
                    slopes[member] -= row * slopes[member, slope] / row[slope]
                    covariance[member] -= np.outer(row, row / row[slope])
            path.append((full.member, kept.copy(), solved.ancillary, slopes.copy()))
        if path:
            member, kept, ancillary, slopes = map(np.concatenate, zip(*path, strict=True))
            for part in self.submodels.chunks(len(member)):
                guesses = [(ancillary[part], slopes[part])] * len(full.solved)
                self.offer(self.submodels.fit(member[part], kept[part], guesses).tried)

    def exchange(self) -> None:
        """From each best model, add the strongest term or drop the weakest, until none is improved."""
        terms, fit, visited = self.terms, self.submodels.fit, set[bytes]()
        moves = np.eye(len(terms), dtype=bool) & ~terms.forced
        while unvisited := [
            model for goal in self.goals for model in goal.best_models() if model.tobytes() not in visited
        ]:
            visited.update(model.tobytes() for model in unvisited)
            kept = np.array(unvisited)
            around = self.submodels.around(fit(np.zeros(len(kept), np.intp), kept))[0]
            weakest = np.where(terms.droppable(kept), around.wald, np.inf).argmin(axis=1)
            strongest = np.where(terms.addable(kept), around.entering()[0], -np.inf).argmax(axis=1)
            moved = np.vstack([kept ^ moves[weakest], kept ^ moves[strongest]])
            self.offer(fit(np.zeros(len(moved), np.intp), moved).tried)

    def explore(self) -> None:
        """Try the neighbours of promising models. Where fits are cheap, the tighter ceilings more than repay it."""
        visited: set[bytes] = set()
        moves = np.eye(len(self.terms), dtype=bool)[~self.terms.forced]
        while len(moves):
            promising_models = (
                promising
                for goal in self.goals
                for promising in goal.promising_models()
                if promising.tobytes() not in visited
            )
            if (promising := next(promising_models, None)) is None:
                return
            visited.add(promising.tobytes())
            self.offer(self.submodels.fit(np.zeros(len(moves), np.intp), promising ^ moves).tried)

    def put(self, nodes: Nodes) -> None:
        self.pools.setdefault(nodes.places.shape[1], []).append(nodes)
        self.waiting += nodes.cells

    def next(self) -> Nodes:
        """Take the largest nodes first, to fill batches. If the queue is long, take the smallest, which end soon."""
        size = (max if self.waiting < _MAX_WAITING_CELLS else min)(self.pools)
        pool, parts, cells = self.pools[size], [], 0
        while pool and cells < _CHUNK_CELLS:
            parts.append(pool.pop())
            cells += parts[-1].cells
        if not pool:
            del self.pools[size]
        self.waiting -= cells
        return Nodes._make(map(np.concatenate, zip(*parts, strict=True)))

    def branch(self, nodes: Nodes) -> None:
        nodes, orphaned = self._strongest_first(nodes)
        layout = Layout(self.terms, nodes.places)
        wald, rises = drop_costs(nodes, layout)
        positions = np.arange(wald.shape[1])
        unpruned = (rises < self._allowed_rise(nodes, layout)[:, None]) & (
            positions[:, None] + positions < layout.count[:, None, None]
        )
        unpruned[orphaned, 1:] = unpruned[self.submodels.failed[nodes.member]] = False
        parent, position = np.nonzero(unpruned.any(axis=2))
        offset, width = layout.offsets[parent, position], layout.widths[parent, position]
        kept = nodes.kept[parent]
        kept[np.arange(len(parent)), layout.terms[parent, position]] = False
        deeper = unpruned[parent, position, 1:].sum(axis=1) > 0
        has_aliased = np.take_along_axis(nodes.aliased_terms, layout.slope_terms, axis=1).sum(axis=1) > 0
        exact = ~has_aliased[parent] & self.submodels.quadratic
        children = Tried(
            nodes.member[parent], kept, nodes.deviance[parent] + wald[parent, position], nodes.rank[parent] - width
        )
        self.offer(children.take(exact))
        kinds = np.where(exact & deeper, offset * (nodes.places.shape[1] + 1) + width, 0)
        for kind in np.unique(kinds[kinds > 0]):
            alike = np.flatnonzero(kinds == kind)
            self.put(swept(nodes, parent[alike], children.take(alike), offset[alike[0]], width[alike[0]]))
        for part in self.submodels.chunks(len(rest := np.flatnonzero(~exact))):
            which = rest[part]
            still_open = np.arange(nodes.places.shape[1]) >= (offset + width)[which, None]
            opened = np.zeros(kept[which].shape, bool)
            np.put_along_axis(opened, layout.slope_terms[parent[which]], still_open & deeper[which, None], axis=1)
            self._refit(children.take(which), nodes.start[parent[which]], opened)

    def _refit(self, children: Tried, start: Floats, opened: Bools) -> None:
        width = len(self.terms.slope_terms)
        guesses = [(frame[:, :-width], frame[:, -width:]) for frame in start.swapaxes(0, 1)] if start.size else None
        batch = self.submodels.fit(children.member, children.kept, guesses)
        self.offer(batch.tried)
        if len(branching := np.flatnonzero(opened.any(axis=1))):
            for nodes in nodes_of(self.submodels, batch.take(branching), opened[branching]):
                self.put(nodes)

    def _strongest_first(self, nodes: Nodes) -> tuple[Nodes, Bools]:
        """Order the open terms by how much each moves the linear predictor, since the tree is then smallest.

        Parts come before their interactions, so closing one closes the other. A node that has lost a part is
        flagged: its only child drops an interaction that needed it.
        """
        layout, slopes = Layout(self.terms, nodes.places), nodes.slopes.mean(axis=1)
        sizes = slopes**2 * self.information[nodes.member[:, None], nodes.places, nodes.places]
        for node, block in layout.blocks():
            places = nodes.places[node, block]
            gram = self.information[nodes.member[node][..., None], places[..., None], places[:, None]]
            sizes[node, block] = np.einsum("kij,ki,kj->k", gram, slopes[node, block], slopes[node, block])[:, None]
        strength = np.zeros(nodes.kept.shape)
        np.put_along_axis(strength, layout.slope_terms, np.nan_to_num(sizes), axis=1)
        strength[nodes.aliased_terms] = 1e300
        for part, interaction in self.terms.nested:
            strength[:, part] = np.maximum(strength[:, part], np.nextafter(strength[:, interaction], np.inf))
        orphans = self.terms.orphans(nodes.kept)
        strength[orphans] = np.inf
        order: Ints = np.argsort(-np.take_along_axis(strength, layout.slope_terms, axis=1), axis=1, kind="stable")
        count, frames, size = nodes.slopes.shape
        rows = order[:, None] + size * np.arange(count * frames).reshape(count, frames, 1)
        ordered = nodes._replace(
            places=np.take_along_axis(nodes.places, order, axis=1),
            slopes=nodes.slopes.take(rows),
            covariance=nodes.covariance.take(size * rows[..., None] + order[:, None, None]),
        )
        return ordered, orphans.sum(axis=1) > 0

    def _allowed_rise(self, nodes: Nodes, layout: Layout) -> Floats:
        """(N, m): how far the deviance may rise if 1, 2, … m open terms leave."""
        size = np.maximum(nodes.kept.sum(axis=1, keepdims=True) - np.arange(1, layout.widths.shape[1] + 1), 0)
        rank = nodes.rank[:, None] + np.sort(-layout.widths, axis=1).cumsum(axis=1)
        ceiling = np.max([goal.ceiling(nodes.member[:, None], size, rank) for goal in self.goals], axis=0)
        return ceiling - nodes.deviance[:, None]

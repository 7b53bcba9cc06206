"""Nodes of the subset tree: fitted models, with what the bounds need to know of the terms that are still open."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.selection.bounds import joint_shares, least_rise
from pipeline.selection.submodels import Batch, Submodels, Tried
from pipeline.selection.terms import Terms


class Nodes(NamedTuple):
    """N models with q open slopes each, fitted to M imputations."""

    member: Ints
    kept: Bools
    deviance: Floats
    rank: Ints
    places: Ints
    """(N, q): the open slopes, with each term's side by side."""
    slopes: Floats
    """(N, M, q)"""
    covariance: Floats
    """(N, M, q, q)"""
    self_concordance: Floats
    """(N, M)"""
    aliased_terms: Bools
    """(N, T): the terms whose Wald statistic bounds nothing."""
    start: Floats
    """(N, M, k + P): the whole fit, for its children to start from. Least squares needs none."""

    @property
    def tried(self) -> Tried:
        return Tried(*self[:4])

    @property
    def cells(self) -> int:
        return self.covariance.size + self.start.size + self.kept.size

    def take(self, which: Ints | Bools | slice) -> "Nodes":
        return Nodes._make(field[which] for field in self)


def nodes_of(submodels: Submodels, batch: Batch, opened: Bools) -> Iterator[Nodes]:
    """Fitted models with their (N, T) open terms, grouped by the number of open slopes."""
    terms, around = submodels.terms, submodels.around(batch)
    slopes = np.stack([local.solved.slopes for local in around], axis=1)
    start = np.concatenate([np.stack([local.solved.ancillary for local in around], axis=1), slopes], axis=2)
    self_concordance = np.hstack([local.self_concordance for local in around])
    aliased_terms = np.any([local.aliased_terms | ~local.solved.converged[:, None] for local in around], axis=0)
    by_term, sizes = np.argsort(terms.slope_terms, kind="stable"), opened @ terms.widths
    for size in sorted(set(sizes.tolist()) - {0}):
        which = np.flatnonzero(sizes == size)
        places = by_term[np.nonzero(opened[which][:, terms.slope_terms[by_term]])[1].reshape(-1, size)]
        cells = which[:, None, None], places[..., None], places[:, None]
        yield Nodes(
            *batch.tried.take(which),
            places,
            np.take_along_axis(slopes[which], places[:, None], axis=2),
            np.stack([local.shape.inverse[cells] for local in around], axis=1),
            self_concordance[which],
            aliased_terms[which],
            start[which, :, : 0 if submodels.quadratic else None],
        )


class Layout:
    """Where the m open terms of each node lie among its open slopes. Nodes with fewer are padded."""

    def __init__(self, terms: Terms, places: Ints) -> None:
        self.slope_terms, self.wide = terms.slope_terms[places], [group.shape[1] for group in terms.wide_slopes]
        self.offsets = np.broadcast_to(np.arange(places.shape[1]), places.shape)
        self.terms, self.count = self.slope_terms, np.full(len(places), places.shape[1])
        if self.wide:
            self.heads = np.diff(self.slope_terms, axis=1, prepend=-1) != 0
            self.count = self.heads.sum(axis=1)
            self.offsets = np.argsort(~self.heads, axis=1, kind="stable")[:, : self.count.max()]
            self.terms = np.take_along_axis(self.slope_terms, self.offsets, axis=1)
        self.real = np.arange(self.terms.shape[1]) < self.count[:, None]
        self.widths = terms.widths[self.terms] * self.real

    def blocks(self) -> Iterator[tuple[Ints, Ints]]:
        """For each width above 1, the (K, 1) nodes and (K, width) slopes of the open terms that have it."""
        for width in self.wide:
            node, place = np.nonzero(self.widths == width)
            yield node[:, None], self.offsets[node, place, None] + np.arange(width)

    def total(self, values: Floats) -> Floats:
        """(N, …, q) to (N, …, m): the sum over each term's slopes."""
        if not self.wide:
            return values
        return (values.reshape(len(values), -1, values.shape[-1]) @ self._membership).reshape(*values.shape[:-1], -1)

    @cached_property
    def _membership(self) -> Floats:
        return (self.heads.cumsum(axis=1)[..., None] == np.arange(1, self.terms.shape[1] + 1)).astype(float)


def drop_costs(nodes: Nodes, layout: Layout) -> tuple[Floats, Floats]:
    """Each open term's mean Wald statistic, (N, m), and the least that the deviance rises once it and 0, 1, … m − 1
    later terms have left, (N, m, m)."""
    trusted = ~np.take_along_axis(nodes.aliased_terms, layout.slope_terms, axis=1)
    directions = nodes.slopes / np.einsum("nmjj->nmj", nodes.covariance)
    for node, places in layout.blocks():
        usable = trusted[node, places].all(axis=1)
        node, places = node[usable], places[usable]
        block = np.moveaxis(nodes.covariance[node[..., None], :, places[..., None], places[:, None]], 3, 1)
        directions[node, :, places] = np.linalg.solve(block, nodes.slopes[node, :, places].mT[..., None])[..., 0].mT
    directions = np.where(trusted[:, None], directions, 0)
    wald = layout.total(directions * nodes.slopes)
    overlap = layout.total(layout.total(nodes.covariance * directions[..., None] * directions[:, :, None]).mT)
    shares = np.where(layout.real[:, None], joint_shares(wald, overlap), 1e300)
    cheapest = np.sort(shares, axis=2)
    others = np.zeros(cheapest.shape)
    np.cumsum(cheapest[..., :-1], axis=2, out=others[..., 1:])
    joint = np.maximum(shares[..., None], cheapest[:, :, None])
    joint += others[:, :, None]
    rises = least_rise(np.maximum(joint, wald[..., None], out=joint), nodes.self_concordance[..., None, None])
    return wald.mean(axis=1), rises[:, 0] if rises.shape[1] == 1 else rises.mean(axis=1)


def swept(nodes: Nodes, which: Ints, children: Tried, offset: int, width: int) -> Nodes:
    """Least squares children that drop the slopes at `offset` and close those before, by one sweep."""
    leaving, rest = slice(offset, offset + width), slice(offset + width, None)
    block, cross = nodes.covariance[which, :, leaving, leaving], nodes.covariance[which, :, leaving, rest]
    regression = (cross / block if width == 1 else np.linalg.solve(block, cross)).mT
    covariance = nodes.covariance[which, :, rest, rest]
    covariance -= regression * cross if width == 1 else regression @ cross
    slopes = nodes.slopes[which, :, rest] - np.vecdot(regression, nodes.slopes[which, :, None, leaving])
    return Nodes(*children, nodes.places[which, rest], slopes, covariance, *(field[which] for field in nodes[-3:]))

"""Hierarchical clustering of predictors, and a score for each cluster."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.steps.reduction.inputs import Blocks, Inputs, Learnt, by_name
from pipeline.steps.reduction.pca import first_component
from pipeline.steps.reduction.similarity import correlations, hoeffding

MAX_COLUMNS = 5_000
MAX_HOEFFDING_COLUMNS = 500
MAX_PUBLISHED = 500
"""Past this many predictors, the table of similarities would swamp results.json."""


def learn(inputs: Inputs) -> Learnt:
    spec = inputs.spec
    require_members(inputs)
    if spec.similarity == "hoeffding":
        if inputs.rows < 5:
            inputs.refuse("Hoeffding's D needs five rows or more.", "Use `spearman`.", "similarity")
        blocks = inputs.blocks(limit=MAX_HOEFFDING_COLUMNS)
        similarity = hoeffding(blocks)
    else:
        blocks = inputs.blocks(limit=MAX_COLUMNS)
        similarity = correlations(blocks, ranks=spec.similarity == "spearman") ** 2
    names, merges = blocks.names, tree(similarity, spec.linkage)
    findings: dict[str, Any] = {"measure": spec.similarity, "linkage": spec.linkage}
    if len(names) <= MAX_PUBLISHED:
        findings["similarity"] = {name: by_name(names, row) for name, row in zip(names, similarity, strict=True)}
    findings |= {"heights": merges[:, 2].tolist(), "merges": merges[:, :2].astype(int).tolist()}
    if not spec.scores_clusters:
        return Learnt(findings=findings)
    joined = len(names) - spec.clusters if spec.clusters else int((merges[:, 2] <= spec.cut).sum())
    return scored(inputs, blocks, groups_after(findings["merges"], joined), findings)


def require_members(inputs: Inputs) -> None:
    count, wanted = len(inputs.columns), inputs.spec.clusters
    if wanted and wanted > count:
        cause = f"The step asks for {wanted} clusters of {count} predictors."
        inputs.refuse(cause, f"Ask for {count} or fewer.", "clusters")


def tree(similarity: Floats, linkage: str) -> Floats:
    """SciPy's linkage matrix: row i joins two groups at a height, and makes group p + i."""
    from scipy.cluster import hierarchy

    return hierarchy.linkage(np.maximum(1 - similarity[np.triu_indices(len(similarity), 1)], 0), linkage)


def groups_after(merges: Sequence[Sequence[int]], joined: int) -> list[list[int]]:
    """The clusters once so many merges are made. Unlike a cut by height, this gives the count even under ties."""
    size = len(merges) + 1
    groups = {member: [member] for member in range(size)}
    for number, (left, right) in enumerate(merges[:joined]):
        groups[size + number] = groups.pop(left) + groups.pop(right)
    return list(groups.values())


def leaf_order(merges: Sequence[Sequence[int]]) -> list[int]:
    """The members as a dendrogram lists them."""
    return groups_after(merges, len(merges))[0]


def in_order(groups: Iterable[Iterable[int]]) -> list[list[int]]:
    return sorted(map(sorted, groups))


def scored(inputs: Inputs, blocks: Blocks, groups: Iterable[Iterable[int]], findings: dict[str, Any]) -> Learnt:
    """A cluster of one keeps its predictor, and cluster i of several becomes its first component."""
    clusters = [blocks.take(group) for group in in_order(groups)]
    scores, loadings, explained = [], {}, {}
    for number, cluster in enumerate(clusters, 1):
        if len(cluster.each) > 1:
            name = f"{inputs.name}_{number}"
            score, loadings[name], explained[name] = first_component(name, cluster)
            scores.append(score)
    removed = [name for cluster in clusters if len(cluster.each) > 1 for name in cluster.names]
    own = {"clusters": [cluster.names for cluster in clusters], "loadings": loadings, "explained": explained}
    return Learnt(removed, scores, findings | own)

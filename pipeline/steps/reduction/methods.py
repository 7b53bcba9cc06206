"""The table of methods."""

from pipeline.spec.reduction import Method
from pipeline.steps.reduction import cluster, drop, oblique_cluster, pca, redundancy, score, sparse_pca, transform
from pipeline.steps.reduction.method import ReductionMethod

Findings = (
    redundancy.RedundancyFindings
    | cluster.ClusterFindings
    | oblique_cluster.ObliqueFindings
    | pca.PcaFindings
    | sparse_pca.SparsePcaFindings
    | transform.TransformFindings
    | score.ScoreFindings
    | drop.DropFindings
)

METHODS: dict[Method, ReductionMethod[Findings]] = {
    "redundancy": redundancy.METHOD,
    "cluster": cluster.METHOD,
    "oblique_cluster": oblique_cluster.METHOD,
    "pca": pca.METHOD,
    "sparse_pca": sparse_pca.METHOD,
    "transform": transform.METHOD,
    "score": score.METHOD,
    "drop": drop.METHOD,
}

"""How alike two predictors are, whether numbers or factors."""

from dataclasses import replace

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.steps.reduction.hoeffding import Ranked, hoeffding_matrix
from pipeline.steps.reduction.inputs import Block, Blocks


def _ranked(block: Block) -> Block:
    if block.encoding.levels:
        return block
    ranks = Ranked.of(block.raw[:, 0]).midranks
    return replace(block, columns=((ranks - ranks.mean()) / ranks.std(ddof=1))[:, None])


def correlations(blocks: Blocks, *, ranks: bool) -> Floats:
    """Between predictors. With a factor of three levels or more it is the first canonical correlation."""
    blocks = (Blocks([_ranked(block) for block in blocks.each]) if ranks else blocks).orthonormal()
    firsts = np.array([span[0] for span in blocks.spans])
    matrix = blocks.covariance[np.ix_(firsts, firsts)]
    wide = [member for member, span in enumerate(blocks.spans) if len(span) > 1]
    for member in wide:
        rows = blocks.covariance[blocks.spans[member]]
        found = np.linalg.norm(rows[:, firsts], axis=0)
        found[wide] = [np.linalg.norm(rows[:, blocks.spans[other]], 2) for other in wide]
        matrix[member], matrix[:, member] = found, found
    np.fill_diagonal(matrix, 1)
    return matrix.clip(-1, 1)


def hoeffding(blocks: Blocks) -> Floats:
    """Between predictors. With a factor it is the largest D of its indicators."""
    firsts = [span[0] for span in blocks.spans]
    matrix = hoeffding_matrix(np.hstack([block.raw for block in blocks.each]))
    return np.maximum.reduceat(np.maximum.reduceat(matrix, firsts, 0), firsts, 1)

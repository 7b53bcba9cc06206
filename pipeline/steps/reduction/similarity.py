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
    blocks = (Blocks([_ranked(block) for block in blocks.members]) if ranks else blocks).orthonormal()
    first_columns = np.array([span[0] for span in blocks.spans])
    matrix = blocks.covariance[np.ix_(first_columns, first_columns)]
    factors = [member for member, span in enumerate(blocks.spans) if len(span) > 1]
    for member in factors:
        rows = blocks.covariance[blocks.spans[member]]
        canonical = np.linalg.norm(rows[:, first_columns], axis=0)
        canonical[factors] = [np.linalg.norm(rows[:, blocks.spans[other]], 2) for other in factors]
        matrix[member], matrix[:, member] = canonical, canonical
    np.fill_diagonal(matrix, 1)
    return matrix.clip(-1, 1)


def hoeffding(blocks: Blocks) -> Floats:
    """Between predictors. With a factor it is the largest D of its indicators."""
    first_columns = [span[0] for span in blocks.spans]
    matrix = hoeffding_matrix(np.hstack([block.raw for block in blocks.members]))
    return np.maximum.reduceat(np.maximum.reduceat(matrix, first_columns, 0), first_columns, 1)

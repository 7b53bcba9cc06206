"""Generalised variance inflation factors. They need no response."""

import numpy as np

from pipeline.design.matrix import Design
from pipeline.models.arrays import Bools, Floats


def variance_inflation(design: Design, matrix: Floats, used: Bools) -> dict[str, float]:
    """For each main effect, from the correlations of the (p,) `used` columns among the main effects'."""
    main = used & np.array([len(column.parts) == 1 for column in design.columns], bool)
    terms = design.column_terms[main]
    if len(set(terms)) < 2:
        return {design.term_names[term]: 1.0 for term in set(terms)}
    # Working from the triangular factor, and not the correlations themselves, keeps twice the digits.
    factor = np.asarray(np.linalg.qr(matrix[:, main] - matrix[:, main].mean(axis=0), mode="r"))
    inverse = np.linalg.inv(factor)

    def log_volume(columns: Floats) -> float:
        return 2 * np.log(np.abs(np.diag(np.linalg.qr(columns, mode="r")))).sum()

    return {
        design.term_names[term]: np.exp(log_volume(factor[:, terms == term]) + log_volume(inverse[terms == term].T))
        for term in dict.fromkeys(terms)
    }

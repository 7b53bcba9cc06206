"""Array types. Each can be a field of a value that goes to JSON and back.

Shapes in this package use these letters: n rows, p columns, B members of a block (resamples, folds or
submodels), E equations (1 but for a categorical response), P = E·p slopes, and k ancillary
parameters, such as intercepts. A leading axis of length 1 stands for every member.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema


def _as_lists(dtype: type) -> GetPydanticSchema:
    return GetPydanticSchema(
        lambda _type, _handler: core_schema.no_info_plain_validator_function(
            lambda values: np.asarray(values, dtype),
            serialization=core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist, when_used="json"),
        )
    )


# NumPy's stubs lose float64 through many functions, so Floats documents the type without pinning it.
Floats = Annotated[NDArray[Any], _as_lists(float)]
Ints = Annotated[NDArray[np.intp], _as_lists(np.intp)]
Bools = Annotated[NDArray[np.bool_], _as_lists(bool)]

_CACHED_ROWS = 2_000

# glibc hands freed memory back to the system, to fault it in again at the next iteration, until it has seen a
# block this large freed. The block is never touched, so it costs nothing.
np.empty(4_000_000)


def members(array: NDArray[Any], which: NDArray[Any]) -> NDArray[Any]:
    """Some members of a block, from an array whose leading axis may stand for all of them."""
    return array if len(array) == 1 else array[which]


def along_rows(values: NDArray[Any], places: Ints) -> NDArray[Any]:
    """Each member's (B, m) `places` on the second axis. `take_along_axis` would copy later axes a number at a time."""
    return values[np.arange(len(values))[:, None], places]


def group_count(groups: Ints) -> int:
    """Of clusters or folds that are numbered from 0."""
    return int(groups.max()) + 1


def row_chunks(matrix: Floats) -> list[Floats]:
    """Views of runs of rows, which at a usual width stay in the processor's cache."""
    return np.array_split(matrix, -(-len(matrix) // _CACHED_ROWS))


def triangular_factor(matrix: Floats) -> Floats:
    """R of a QR decomposition. A tall matrix has that of its chunks' factors, which is several times quicker."""
    if len(matrix) > _CACHED_ROWS > 10 * matrix.shape[1]:
        matrix = np.vstack([np.linalg.qr(chunk, mode="r") for chunk in row_chunks(matrix)])
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def row_dot(a: Floats, b: Floats) -> Floats:
    """The sum of products along the last axis, without the temporary array."""
    return np.vecdot(a, b)


def row_sums(values: Floats) -> Floats:
    """The sums along the last axis, which BLAS adds twice as fast as `sum` does."""
    return row_dot(values, np.ones(values.shape[-1]))

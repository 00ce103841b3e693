"""Finds the arrays of other libraries' sparse matrices."""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ._types import Array, Matrix, Shape


class Stored(NamedTuple):
    """As in the library's nz_indices: `row` holds CSR's offsets, and `col` CSC's."""

    format: str
    shape: Shape
    row: Array
    col: Array
    values: Array
    blocks: Shape = (1, 1)
    batch: int | None = None  # members with a pattern each
    batch_start: Array | None = None


def is_sparse_tensor(x: Any) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(x, torch.Tensor) and x.layout is not torch.strided)


def is_foreign_matrix(x: object) -> bool:
    return hasattr(x, "tocoo") or is_sparse_tensor(x)


@cache
def scipy_format(kind: type) -> str | None:
    """That of SciPy's own classes of CSR, CSC, COO and BSR."""
    format = kind.__name__[:3]
    is_scipy = kind.__module__.startswith("scipy.sparse")
    return format if is_scipy and format in ("csr", "csc", "coo", "bsr") else None


def _from_scipy(a: Any) -> Stored:
    """CuPy's matrices have the same attributes."""
    format, shape = a.format, a.shape
    if len(shape) != 2:
        raise ValueError(f"a sparse matrix has 2 dimensions, not {len(shape)}")
    if format == "coo":
        return Stored(format, shape, a.row, a.col, a.data)
    if format not in ("csr", "csc", "bsr"):
        return _from_scipy(a.tocoo())
    offsets, indices, values = a.indptr, a.indices, a.data
    if isinstance(offsets, np.ndarray) and offsets.size and 0 <= offsets[-1] < len(indices):
        indices, values = indices[: offsets[-1]], values[: offsets[-1]]  # SciPy allows spare room
    if format == "csc":
        return Stored(format, shape, indices, offsets, values)
    return Stored(
        format, shape, offsets, indices, values, a.blocksize if format == "bsr" else (1, 1)
    )


def _from_coo_tensor(a: Any) -> Stored:
    if a.ndim == 2:
        row, col = a._indices()
        return Stored("coo", (a.shape[0], a.shape[1]), row, col, a._values())
    a = a.coalesce()
    member, row, col = a._indices()
    batch, rows, cols = a.shape
    starts = np.searchsorted(member.cpu().numpy(), np.arange(batch + 1))
    return Stored("coo", (rows, cols), row, col, a._values(), batch=batch, batch_start=starts)


def from_tensor(a: Any) -> Stored:
    if a.ndim not in (2, 3) or a.dense_dim():
        raise ValueError("a sparse tensor must be a matrix of scalars, or one batch of them")
    format = str(a.layout).removeprefix("torch.sparse_")
    a = a.detach()
    if format == "coo":
        return _from_coo_tensor(a)
    if format in ("csr", "bsr"):
        row, col = a.crow_indices(), a.col_indices()
    else:
        row, col = a.row_indices(), a.ccol_indices()
    values = a.values()
    blocks = (values.shape[-2], values.shape[-1]) if format in ("bsr", "bsc") else (1, 1)
    batch = a.shape[0] if a.ndim == 3 else None
    return Stored(format, (a.shape[-2], a.shape[-1]), row, col, values, blocks, batch)


def _from_tuple(a: tuple[Any, ...], shape: Shape | None) -> Stored:
    if shape is None or len(shape) != 2:
        raise TypeError("a matrix given as a tuple of arrays needs shape=(rows, cols)")
    if len(a) == 3:
        return Stored("csr", shape, a[2], a[1], a[0])
    if len(a) != 2 or not hasattr(a[1], "__len__") or len(a[1]) != 2:
        raise TypeError("a tuple must be (values, (rows, cols)) or (values, indices, indptr)")
    return Stored("coo", shape, a[1][0], a[1][1], a[0])


def unpack(a: Matrix, shape: Shape | None) -> Stored | None:
    """None if `a` has no index arrays."""
    if isinstance(a, tuple):
        return _from_tuple(a, shape)
    if hasattr(a, "tocoo"):
        return _from_scipy(a)
    return from_tensor(a) if is_sparse_tensor(a) else None


def check_shape(found: Shape, given: Shape | None) -> None:
    if given is not None and tuple(given) != found:
        raise ValueError(f"the matrix has the shape {found}, not {given}")

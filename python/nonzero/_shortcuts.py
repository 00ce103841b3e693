"""Products and solves straight from the arrays of SciPy's and PyTorch's matrices.

The general way takes some 30 µs to convert and name the operands. These functions give None unless
nothing needs converting, and leave it to that way to mend or name whatever is amiss.
"""

import sys
from typing import Any

import numpy as np

from . import _core
from ._contexts import HOST, context
from ._formats import scipy_format
from ._places import host
from ._types import Array, Matrix

_AMISS = AttributeError, BufferError, IndexError, TypeError, ValueError
_SOLVED = {np.dtype(name): name for name in ("float64", "float32", "complex128", "complex64")}


def _scipy_indices(a: Any, format: str) -> tuple[str, int, int, Array, Array]:
    rows, cols = a._shape
    if format in ("csr", "bsr"):
        return format, rows, cols, a.indptr, a.indices
    row, col = a.coords if format == "coo" else (a.indices, a.indptr)
    return format, rows, cols, row, col


def scipy_times(a: Matrix, x: np.ndarray[Any, Any]) -> Array | None:
    """A x, for SciPy's CSR, CSC, COO or BSR."""
    kind: type = type(a)
    format = scipy_format(kind)
    if not format or x.ndim > 2:
        return None
    try:
        _, rows, cols, row, col = _scipy_indices(a, format)
        values, height, width = a.data, 1, 1
        if format == "bsr":
            (_, height, width), values = values.shape, values.ravel()
        y = np.empty(rows if x.ndim == 1 else (rows, x.shape[1]), x.dtype)
        _core.multiply_once(
            context(HOST), format, rows, cols, row, col, height, width, values,
            "N", "N", False, False, 1, 0, x, y,
        )  # fmt: skip
    except _AMISS:
        return None
    return y


def tensor_times(a: Matrix, x: Array) -> Array | None:
    """A x, for a CSR tensor in host memory, where no gradient is wanted."""
    torch = sys.modules.get("torch")
    if not torch or not type(a) is type(x) is torch.Tensor:
        return None
    if a.layout is not torch.sparse_csr or x.layout is not torch.strided or x.ndim > 2:
        return None
    if a.requires_grad or x.requires_grad or not a.is_cpu or not x.is_cpu:
        return None
    if torch.autograd.forward_ad._current_level >= 0:
        return None
    values, export = a.values(), torch.utils.dlpack.to_dlpack
    if values.is_conj() or values.is_neg() or x.is_conj() or x.is_neg():
        return None
    try:
        rows, cols = a.shape
        y = x.new_empty(rows) if x.ndim == 1 else x.new_empty(rows, x.size(1))
        _core.multiply_once(
            context(HOST), "csr", rows, cols, export(a.crow_indices()), export(a.col_indices()),
            1, 1, export(values), "N", "N", False, False, 1, 0, export(x), export(y),
        )  # fmt: skip
    except _AMISS:
        return None
    return y


def scipy_solve(a: Matrix, b: Array, options: tuple[object, ...]) -> Array | None:
    """The solution of A x = b on the host, for SciPy's CSR, CSC or COO."""
    kind: type = type(a)
    format = scipy_format(kind)
    if not format or format == "bsr" or type(b) is not np.ndarray or b.dtype not in _SOLVED:
        return None
    values, dtype = a.data, _SOLVED[b.dtype]
    try:
        indices = _, _, cols, row, col = _scipy_indices(a, format)
        if values.dtype != b.dtype or values.shape != (col if format == "csr" else row).shape:
            return None
        pattern = _core.pattern_create(
            context(HOST), *indices, 1, 1, 0, None, "general", "both", False
        )
    except _AMISS:
        return None
    matrix = pattern, host.view(values, dtype)
    return host.map_plain(_core.solve_once, (matrix, *options), b, cols, dtype)

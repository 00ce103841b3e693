"""Products, sums and triangular solves in their general forms."""

from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from . import _core
from ._formats import scipy_format
from ._operands import Operand, common_batch
from ._places import joint
from ._products import factor_of, sparse_product, sparse_sum, with_dense
from ._shortcuts import scipy_times, tensor_times
from ._solves import solve_members
from ._sparse import Sparse
from ._storage import Storage, is_sparse, storage_of, together
from ._types import Array, Matrix, Shape, Trans, number, promote, solver_type, with_scalars

_FEW_ENTRIES = 8000  # are transposed in the time that SciPy takes to make a view


def _target(out: Sparse | None) -> Storage | None:
    if out is not None and not isinstance(out, Sparse):
        raise TypeError("a sparse result can be written only into a Sparse")
    return out._writable() if out else None


def matmul(
    A: Matrix | Array,
    B: Matrix | Array,
    C: Matrix | Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    trans_a: Trans = "N",
    trans_b: Trans = "N",
    out: Sparse | Array | None = None,
    skip: Array | None = None,
) -> Any:
    """alpha op(A) op(B) + beta C, where A or B or both are sparse.

    The result and C are sparse if both factors are, and dense otherwise. A dense `out` may be C. A
    sparse `out` that came from the same product keeps its symbolic phase, so that only the
    arithmetic is repeated. Members of a batch for which `skip` is true stay as they are in `out`.
    """
    if C is out is skip is None and type(alpha) is int and alpha == 1 and trans_a == trans_b == "N":
        plain = (scipy_times if type(B) is np.ndarray else tensor_times)(A, B)
        if plain is not None:
            return plain
    left, right = is_sparse(A), is_sparse(B)
    if left and right:
        into, addend = _target(out), None if C is None else storage_of(C)
        factors = storage_of(A), storage_of(B)
        product = sparse_product(*factors, (trans_a, trans_b), alpha, beta, addend, into, skip)
        return out or Sparse._holding(product)
    if not left and not right:
        raise TypeError("neither factor is a sparse matrix; a tuple of arrays needs Sparse() first")
    sparse, dense, trans = (A, B, (trans_a, trans_b)) if left else (B, A, (trans_b, trans_a))
    a = factor_of(sparse, dense, C, out)
    return with_dense(a, Operand(dense), right, trans, alpha, beta, C, out, skip)


def product_nnz(A: Matrix, B: Matrix, *, trans_a: Trans = "N", trans_b: Trans = "N") -> int:
    """The number of entries of op(A) op(B), counted without room for them."""
    a, b = storage_of(A), storage_of(B)
    place, (left, right) = together(a, b, dtype=promote(a.dtype, b.dtype))
    return _core.sparse_multiply_count(place.context(), trans_a, left, trans_b, right, None)


def _is_large_csc(a: Any) -> bool:
    kind: type = type(a)
    return scipy_format(kind) == "csc" and a.data.size > _FEW_ENTRIES


def add(
    A: Matrix,
    B: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    out: Sparse | None = None,
    skip: Array | None = None,
) -> Sparse:
    """alpha A + beta B, on the cells of both patterns. `out` and `skip` are as in `matmul`."""
    if out is skip is None and _is_large_csc(A) and _is_large_csc(B):
        # One transposition is left, in place of two.
        with suppress(ValueError):  # the general way names the fault in the caller's terms
            return add(A.T, B.T, alpha=alpha, beta=beta).T
    into = _target(out)
    total = sparse_sum(storage_of(A), storage_of(B), alpha, beta, into, skip)
    return out or Sparse._holding(total)


def sddmm(
    C: Matrix,
    U: Array,
    V: Array,
    alpha: complex = 1,
    beta: complex = 0,
    *,
    shape: Shape | None = None,
) -> Sparse:
    """alpha (U @ V) + beta C, on C's pattern alone. U is m by k, and V is k by n.

    With beta = 0 the values of C are not read. Any of the three may be a batch. A C that stores
    one triangle gets that triangle of the product, and the other follows by its symmetry.
    """
    c, u, v = storage_of(C, shape), Operand(U), Operand(V)
    if min(len(u.shape), len(v.shape)) < 2:
        raise ValueError("U and V must be matrices")
    dtype = with_scalars(promote(c.dtype, u.dtype, v.dtype), alpha, beta)
    place = reduce(joint, (c.place, u.place, v.place))
    batch = common_batch(c.batch, *(x.shape[0] for x in (u, v) if len(x.shape) == 3))
    values = place.empty(c.pattern._values_shape(batch), dtype)
    if beta != 0 or c.pattern._is_mirrored:  # entries in an ignored triangle are not written
        _core.sparse_values(place.context(), c.handle, place.export(values))
    written = c.pattern._handle, place.export(values)
    _core.multiply_sampled(
        place.context(), written, "N", "N", False, c.planned, number(alpha), number(beta),
        u.view(dtype), v.view(dtype),
    )  # fmt: skip
    return Sparse._holding(Storage(written, c.pattern, place, dtype, batch).copy(place))


def solve_triangular(
    A: Matrix,
    b: Array,
    lower: bool = True,
    trans: Trans = "N",
    unit_diagonal: bool = False,
    *,
    shape: Shape | None = None,
    out: Array | None = None,
) -> Array:
    """Solves op(T) x = b, where T is the lower or upper triangle of A; the other is ignored.

    With `unit_diagonal` the diagonal counts as ones. Otherwise a zero on it raises SingularError.
    A Sparse or a Pattern keeps the analysis for later calls.
    """
    return triangular(storage_of(A, shape), b, lower, trans, unit_diagonal, out)


def triangular(
    a: Storage, b: Array, lower: bool, trans: Trans, unit: bool, out: Array | None = None
) -> Array:
    function, shape = _core.triangular_solve, a.pattern.shape
    if out is None and a.batch is None and a.dtype == solver_type(a.dtype):
        x = a.place.map_plain(function, (a.handle, lower, trans, unit), b, shape[1], a.dtype)
        if x is not None:
            return x
    operand = Operand(b)
    dtype = solver_type(a.dtype, operand.dtype)
    a = a.on_one_pattern().cast(dtype).moved(joint(a.place, operand.place))
    arguments = a.handle, lower, trans, unit
    return solve_members(function, arguments, a.place, operand, shape, a.batch, dtype, out)

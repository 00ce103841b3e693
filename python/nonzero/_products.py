"""Products and sums of stored matrices, for Sparse's operators and the functions alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _core
from ._contexts import HOST
from ._formats import Stored, is_foreign_matrix, unpack
from ._operands import Operand, apply, common_batch, context_for, copy_array
from ._pattern import index_views
from ._places import Place, joint, locate
from ._storage import Storage, storage_of, together
from ._types import Array, Matrix, Trans, number, product_types, promote, with_scalars


def times_plain(a: Storage, x: Array, trans: Trans = "N") -> Array | None:
    """op(A) x, or None unless neither is a batch or needs converting."""
    if a.batch is not None:
        return None
    arguments = a.handle, trans, "N", False, a.planned, 1, 0
    return a.place.map_plain(_core.multiply, arguments, x, a.pattern.shape[trans != "N"], a.dtype)


def times_dense(a: Storage, x: Array, trans: Trans = "N") -> Array:
    """op(A) x."""
    y = times_plain(a, x, trans)
    return with_dense(a, Operand(x), swap=False, trans=(trans, "N")) if y is None else y


class Loan:
    """CSR, CSC or COO in host memory that serves one product, and so is not made a pattern."""

    __slots__ = ("dtype", "place", "shape", "stored")
    batch = None

    def __init__(self, stored: Stored, place: Place) -> None:
        self.stored, self.place, self.shape = stored, place, stored.shape
        self.dtype = promote(place.dtype_name(stored.values))

    def arguments(self, dtype: str) -> tuple[object, ...]:
        stored = self.stored
        indices = index_views(stored.row, stored.col)[1]
        return stored.format, *stored.shape, *indices, 1, 1, self.place.view(stored.values, dtype)


def factor_of(a: Matrix, *dense: Array | None) -> Storage | Loan:
    """A sparse factor, for a product with these arrays."""
    if is_foreign_matrix(a) and not getattr(a, "requires_grad", False):
        stored = unpack(a, None)
        if stored and stored.format in ("csr", "csc", "coo") and stored.batch is None:
            places = [locate(x)[1] for x in (stored.values, *dense) if x is not None]
            if all(place.card == HOST for place in places):
                return Loan(stored, places[0])
    return storage_of(a)


def _product_shape(
    a: Storage | Loan, b: Operand, trans: tuple[Trans, Trans], swap: bool
) -> tuple[int, ...]:
    outer = a.shape[(trans[0] != "N") != swap]
    batch = common_batch(a.batch, b.shape[0]) if len(b.shape) == 3 else a.batch
    leading = () if batch is None else (batch,)
    if len(b.shape) == 1:
        if trans[1] != "N":
            raise ValueError("a vector cannot be transposed")
        return (*leading, outer)
    width = b.shape[-2 if (trans[1] != "N") != swap else -1]
    return (*leading, width, outer) if swap else (*leading, outer, width)


def with_dense(
    a: Storage | Loan,
    b: Operand,
    swap: bool,
    trans: tuple[Trans, Trans] = ("N", "N"),
    alpha: complex = 1,
    beta: complex = 0,
    c: Array | None = None,
    out: Array | None = None,
    skip: Array | None = None,
) -> Array:
    """alpha op(A) op(B) + beta C, or with `swap` alpha op(B) op(A) + beta C."""
    dense = b.dtype if c is None else promote(a.dtype, b.dtype, Operand(c).dtype)
    needed, dtype = product_types(a.dtype, with_scalars(promote(a.dtype, dense), alpha, beta))
    place = joint(a.place, b.place)
    function: Callable[..., None]
    if isinstance(a, Loan):
        function, matrix, planned = _core.multiply_once, a.arguments(needed), False
    else:
        a = a.cast(needed).moved(place if out is None else joint(place, Operand(out).place))
        function, matrix, planned = _core.multiply, (a.handle,), a.planned
    shape = _product_shape(a, b, trans, swap)
    target = out
    if c is not None and c is not out:
        if out is not None:  # which may overlap B, or have members that are skipped
            raise ValueError("C must be `out` itself if both are given")
        target = b.place.empty(shape, dtype)
        if Operand(c).shape != shape:
            raise ValueError(f"C has the shape {tuple(Operand(c).shape)}, but the product {shape}")
        copy_array(c, target, dtype)
    arguments = *matrix, *trans, swap, planned, number(alpha), 0 if c is None else number(beta)
    result = apply(function, arguments, a.place, b, shape, dtype, target, skip)
    return result if target is out else b.restore(result)


def _combine(
    function: Callable[..., _core.Handle | None],
    terms: list[Storage],
    scalars: tuple[complex, complex],
    into: Storage | None,
    skip: Array | None,
) -> Storage:
    """Calls function(context, handles, alpha, beta, into) with the terms brought together."""
    dtype = with_scalars(promote(*(term.dtype for term in terms)), *scalars)
    if into is not None and (
        into.dtype != dtype or any(t.place.card not in (HOST, into.place.card) for t in terms)
    ):
        raise TypeError(f"out must be a matrix of {dtype} on the operands' device")
    if into is None and skip is not None:
        raise ValueError("members can be skipped only with out=")
    place, handles = together(*terms, *([into] if into else []), dtype=dtype)
    made = function(context_for(place, skip), handles, *map(number, scalars), into and into.handle)
    if made is None:
        assert into is not None
        into.derived.clear()
        return into
    return Storage.made(made, place, common_batch(*(term.batch for term in terms)))


def sparse_product(
    a: Storage,
    b: Storage,
    trans: tuple[Trans, Trans] = ("N", "N"),
    alpha: complex = 1,
    beta: complex = 0,
    c: Storage | None = None,
    into: Storage | None = None,
    skip: Array | None = None,
) -> Storage:
    """alpha op(A) op(B) + beta C."""

    def multiply(
        context: _core.Context, terms: list[_core.Sparse], *rest: Any
    ) -> _core.Handle | None:
        addend = terms[2] if c else None
        return _core.sparse_multiply(context, trans[0], terms[0], trans[1], terms[1], addend, *rest)

    return _combine(multiply, [a, b, c] if c else [a, b], (alpha, beta), into, skip)


def sparse_sum(
    a: Storage,
    b: Storage,
    alpha: complex = 1,
    beta: complex = 1,
    into: Storage | None = None,
    skip: Array | None = None,
) -> Storage:
    """alpha A + beta B."""

    def add(context: _core.Context, terms: list[_core.Sparse], *rest: Any) -> _core.Handle | None:
        return _core.sparse_add(context, terms[0], terms[1], *rest)

    return _combine(add, [a, b], (alpha, beta), into, skip)

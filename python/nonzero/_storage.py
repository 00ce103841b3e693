"""A matrix of the library's, with the little that Python must know to call it."""

from __future__ import annotations

from functools import reduce
from typing import Any, Self

import numpy as np

from . import _core
from ._contexts import HOST
from ._formats import check_shape, is_foreign_matrix, unpack
from ._operands import Operand
from ._pattern import Pattern, new_pattern
from ._places import Place, joint, locate
from ._types import Array, Matrix, Shape, check_no_gradient, promote


class Storage:
    """Values on a pattern: the library's own, or an array that each call borrows.

    `batch` counts the members, whether they share the pattern or not. `planned` says that the
    pattern is likely to serve many products.
    """

    __slots__ = ("batch", "derived", "dtype", "handle", "pattern", "place", "planned")

    def __init__(
        self,
        handle: _core.Sparse,
        pattern: Pattern,
        place: Place,
        dtype: str,
        batch: int | None,
        planned: bool = True,
    ) -> None:
        self.handle, self.pattern, self.place = handle, pattern, place
        self.dtype, self.batch, self.planned = dtype, batch, planned
        self.derived: dict[object, Storage] = {}  # conversions, until the values change

    @property
    def shape(self) -> Shape:
        return self.pattern.shape

    @classmethod
    def made(cls, handle: _core.Handle, place: Place, batch: int | None) -> Self:
        """Takes over a matrix that the library has made."""
        pattern, dtype, patterns = _core.sparse_describe(handle)
        adopted = new_pattern()._adopt(pattern, place, batch if patterns > 1 else None)
        return cls(handle, adopted, place, dtype, batch)

    @classmethod
    def borrowing(
        cls, pattern: Pattern, values: Array, dtype: str | None = None, planned: bool = True
    ) -> Self:
        values, home = locate(values)
        batch = pattern.batch
        if values.shape != (pattern.entries,):
            values = pattern._flatten(values)
            pattern._check_values(values.shape)
            batch = len(values) if values.ndim == 2 else batch
        dtype = dtype or promote(home.dtype_name(values))
        place = home if pattern._place.card == HOST else joint(pattern._place, home)
        return cls(
            (pattern._handle, home.view(values, dtype)), pattern, place, dtype, batch, planned
        )

    def values(self, dtype: str | None = None) -> Array:
        """A copy, in entry order."""
        copy = self.place.empty(self.pattern._values_shape(self.batch), dtype or self.dtype)
        _core.sparse_values(self.place.context(), self.handle, self.place.export(copy))
        return copy

    def copy(self, place: Place) -> Storage:
        """One that owns its values, in `place`."""
        if HOST != self.place.card != place.card != HOST:
            return self.copy(self.place.on(HOST)).copy(place)
        context = joint(self.place, place).context()
        handle = _core.sparse_copy(context, self.handle, place.card != HOST)
        pattern = self.pattern
        if pattern._place.card not in (HOST, place.card):  # the copy has fetched its indices
            pattern = pattern._unlinked(place)
        return Storage(handle, pattern, place, self.dtype, self.batch)

    def cast(self, dtype: str) -> Storage:
        """Itself, or a copy of another type that is kept for the next call."""
        if dtype == self.dtype:
            return self
        if dtype not in self.derived:
            cast = Storage.borrowing(self.pattern, self.values(dtype), dtype)
            self.derived[dtype] = cast.copy(self.place)
            self.derived[dtype].planned = self.planned
        return self.derived[dtype]

    def moved(self, place: Place) -> Storage:
        """Itself, or a copy on another device that is kept for the next call."""
        if place.card == self.place.card:
            return self
        if place.card not in self.derived:
            self.derived[place.card] = self.copy(place)
            self.derived[place.card].planned = self.planned
        return self.derived[place.card]

    def on_one_pattern(self) -> Storage:
        """A batch with a pattern for each member, as one that shares it."""
        if self.pattern.batch is None:
            return self
        return Storage.borrowing(
            self.pattern._of_each_member, self.values().reshape(self.batch, -1)
        )

    def for_solver(self, place: Place) -> Storage:
        """As a solver in `place` takes it. One on a card copies values from the host itself."""
        a = self.on_one_pattern()
        return a if a.place.card == HOST else a.moved(place)


def from_dense(dense: Array, keep_zeros: bool) -> Storage:
    operand = Operand(dense)
    if len(operand.shape) == 1:
        raise ValueError("a matrix has 2 dimensions, not 1")
    view = operand.view(promote(operand.dtype))
    handle = _core.sparse_from_dense(operand.place.context(), view, keep_zeros)
    return Storage.made(
        handle, operand.place, operand.shape[0] if len(operand.shape) == 3 else None
    )


def has_pattern(a: Matrix) -> bool:
    """Whether `a` is (values, pattern)."""
    return isinstance(a, tuple) and len(a) == 2 and isinstance(a[1], Pattern)


class Holder:
    """The base of Sparse, by which this module knows one."""

    _storage: Storage


def from_arrays(a: Matrix, shape: Shape | None, *declared: Any) -> Storage | None:
    """None if `a` has no index arrays. `declared` is the symmetry, as Pattern takes it."""
    stored = unpack(a, shape)
    if stored is None:
        return None
    check_no_gradient(a)
    return Storage.borrowing(new_pattern()._create(stored, *declared), stored.values, planned=False)


def storage_of(a: Matrix, shape: Shape | None = None) -> Storage:
    """Any matrix that a user may give. Its values are borrowed where they can be."""
    if isinstance(a, Holder):
        storage = a._storage
    elif has_pattern(a):
        storage = Storage.borrowing(a[1], a[0])
    else:
        storage = from_arrays(a, shape) or from_dense(a, keep_zeros=False)
    if shape is not None:
        check_shape(storage.pattern.shape, shape)
    return storage


def is_sparse(x: object) -> bool:
    """Whether a factor of a product is a sparse matrix."""
    if type(x) is np.ndarray:
        return False
    return isinstance(x, Holder) or has_pattern(x) or is_foreign_matrix(x)


def together(*matrices: Storage, dtype: str) -> tuple[Place, list[_core.Sparse]]:
    """Matrices in one type and on one device."""
    place = reduce(joint, (matrix.place for matrix in matrices))
    return place, [matrix.cast(dtype).moved(place).handle for matrix in matrices]

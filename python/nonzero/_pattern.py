"""The checked indices of a sparse matrix."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from . import _core
from ._formats import Stored, check_shape, unpack
from ._places import Place, host, joint, locate
from ._types import Array, Matrix, Shape, Symmetry, Triangle


class Coordinates(NamedTuple):
    """Entry k lies at (row[k], col[k]), and first[k] is the first entry that lies there."""

    row: np.ndarray[Any, Any]
    col: np.ndarray[Any, Any]
    first: np.ndarray[Any, Any]


def index_views(*given: Array) -> tuple[Place, list[_core.View]]:
    """Index arrays as the library takes them: without gaps, and of one type."""
    place, narrow, located = host, True, [locate(indices) for indices in given]
    for indices, home in located:
        dtype = home.dtype_name(indices)
        if "int" not in dtype and 0 not in indices.shape:
            raise TypeError(f"indices must be integers, not {dtype}")
        place, narrow = joint(home, place), narrow and dtype == "int32"
    dtype = "int32" if narrow else "int64"
    return place, [home.packed(indices, dtype) for indices, home in located]


def _describe(
    stored: Stored, symmetry: str, triangle: str, ignore: bool
) -> tuple[Place, _core.Indices]:
    if stored.batch == 0:
        raise ValueError("a batch needs at least one member")
    place, (row, col) = index_views(stored.row, stored.col)
    rows, cols = stored.shape
    return place, (
        stored.format, operator.index(rows), operator.index(cols), row, col, *stored.blocks,
        stored.batch or 0, stored.batch_start, symmetry, triangle, ignore,
    )  # fmt: skip


def _is_indices(A: Matrix) -> bool:
    """Whether A is (rows, cols) rather than (values, (rows, cols))."""
    if not isinstance(A, tuple) or len(A) != 2:
        return False
    second = A[1]
    if isinstance(second, list | tuple):
        return not second or np.isscalar(second[0])
    return getattr(second, "ndim", 1) == 1


class Pattern:
    """Where the entries of a matrix lie, and in which order its values come.

    A pattern is immutable, and keeps the plans that operations make for it. `(values, pattern)`
    serves as a matrix everywhere, without checking the indices again.

    Args:
        A: A sparse matrix, or `(rows, cols)` with `shape`. Its indices are copied.
        symmetry: Declares the matrices on this pattern symmetric or Hermitian.
        triangle: The part of such a matrix that is stored.
        ignore_other_triangle: Entries outside `triangle` are ignored instead of refused.

    Attributes:
        shape: The rows and columns of one matrix.
        entries: The number of values that a matrix takes, with duplicates.
        nnz: The cells of the whole matrix, in both triangles and without duplicates.
        blocks: The shape of the blocks of BSR or BSC, or (1, 1).
        batch: The number of members if each has a pattern of its own, or else None.
    """

    shape: Shape
    entries: int
    nnz: int
    blocks: Shape
    batch: int | None
    _handle: _core.Handle
    _place: Place
    _is_mirrored: bool  # it stores one triangle
    _is_hermitian: bool  # by declaration
    # nonzero.torch's state must exist before torch.compile traces. So once that module is imported,
    # each pattern gets it when a user first gets hold of the pattern.
    _make_link: ClassVar[Callable[[Pattern], Any] | None] = None
    _torch: Any = None

    def __init__(
        self,
        A: Matrix,
        shape: Shape | None = None,
        *,
        symmetry: Symmetry = "general",
        triangle: Triangle = "both",
        ignore_other_triangle: bool = False,
    ) -> None:
        stored = unpack((None, A) if _is_indices(A) else A, shape)
        if stored is None:
            raise TypeError(
                "a pattern is made from index arrays; a Sparse has its own, as .pattern"
            )
        self._create(stored, symmetry, triangle, ignore_other_triangle)
        check_shape(self.shape, shape)
        self._linked()

    def _create(
        self,
        stored: Stored,
        symmetry: str = "general",
        triangle: str = "both",
        ignore: bool = False,
    ) -> Self:
        place, indices = _describe(stored, symmetry, triangle, ignore)
        handle = _core.pattern_create(place.context(), *indices)
        return self._adopt(handle, place, stored.batch, triangle != "both")

    def _matches(self, stored: Stored) -> bool:
        """Whether `_create` would make this pattern again."""
        place, indices = _describe(stored, "general", "both", False)
        return stored.batch == self.batch and _core.pattern_matches(
            place.context(), self._handle, *indices
        )

    def _adopt(
        self, handle: _core.Handle, place: Place, batch: int | None, mirrored: bool = False
    ) -> Self:
        self._handle, self._place, self.batch = handle, place, batch
        description = _core.pattern_describe(handle)
        self.shape, self.entries, self.nnz, self.blocks, self._is_hermitian = description
        self._is_mirrored = mirrored or self.entries < self.nnz
        return self

    def _linked(self) -> Self:
        if self._torch is None and Pattern._make_link and not self._is_mirrored:
            self._torch = Pattern._make_link(self)
        return self

    def _unlinked(self, place: Place | None = None) -> Pattern:
        """Another object for the same indices, without nonzero.torch's state."""
        return new_pattern()._adopt(
            self._handle, place or self._place, self.batch, self._is_mirrored
        )

    def _check_values(self, shape: tuple[int, ...]) -> None:
        if not 1 <= len(shape) <= 2 or shape[-1] != self.entries:
            raise ValueError(
                f"the pattern has {self.entries} entries, but the values the shape {tuple(shape)}"
            )

    def _flatten(self, values: Array) -> Array:
        """Values as a vector or a batch of vectors, from the shapes of blocks and batches."""
        if self.batch is not None:
            return values.reshape(-1)
        if values.ndim > 2 and tuple(values.shape[-2:]) == self.blocks:
            *batch, count, rows, cols = values.shape
            return values.reshape(*batch, count * rows * cols)
        return values

    def _values_shape(self, batch: int | None) -> tuple[int, ...]:
        """Members with a pattern each have their values in one vector."""
        return (self.entries,) if batch is None or self.batch else (batch, self.entries)

    def coordinates(self) -> Coordinates:
        """Where each value lies, as NumPy arrays. Refuses a pattern that stores one triangle."""
        table = np.empty((3, self.entries), np.int64)
        _core.pattern_locate(self._place.context(), self._handle, table)
        return Coordinates(*table)

    @cached_property
    def _of_each_member(self) -> Pattern:
        """The one pattern that the members of a batch turn out to have, as a solver needs."""
        members = self.batch or 1
        # Members that may differ in length are sorted and free of duplicates. Their entries can
        # then repeat `members` times only if each member is one repetition.
        if self.entries % members == 0:
            row, col, _ = (x.reshape(members, -1) for x in self.coordinates())
            if (row == row[0]).all() and (col == col[0]).all():
                return Pattern((row[0], col[0]), self.shape)
        raise ValueError("a batch of systems must be one pattern with a set of values for each")

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        if self.batch is not None:
            raise TypeError("a batch with a pattern for each member cannot be pickled")
        return type(self), (tuple(self.coordinates()[:2]), self.shape)

    def __repr__(self) -> str:
        return f"<nonzero.Pattern: {self.shape[0]} by {self.shape[1]}, {self.entries} entries>"


def new_pattern() -> Pattern:
    """One for `_create` or `_adopt` to fill."""
    return object.__new__(Pattern)

"""The sparse matrix that users hold."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any, Self

from . import _core, _exports
from ._formats import check_shape
from ._operands import Operand, context_for
from ._pattern import Pattern
from ._places import Place, chosen, device_name, joint, locate
from ._products import sparse_product, sparse_sum, times_dense, times_plain, with_dense
from ._storage import Holder, Storage, from_arrays, from_dense, is_sparse, storage_of
from ._types import (
    Array,
    Device,
    Format,
    Matrix,
    Shape,
    Symmetry,
    Triangle,
    name_of,
    number,
    promote,
    require_fit,
    with_scalars,
)


class Sparse(Holder):
    """A sparse matrix, or a batch of them, that owns its values and is planned for repeated use.

    `@` multiplies with dense arrays and sparse matrices, `+` and `-` add sparse ones, and `*` and
    `/` scale. Duplicate entries are summed, and stored zeros stay.

    Args:
        A: Any matrix; it is copied. Values of the shape (members, entries) give a batch.
        shape: For a matrix that is given as a tuple of arrays.
        dtype: By default A's, but float64 for integers.
        device: By default where A lies.
        symmetry, triangle, ignore_other_triangle: As for `Pattern`.
    """

    __array_ufunc__ = None  # makes NumPy and CuPy leave `X @ S` to us
    ndim = 2
    _shared = False  # the storage is another matrix's cached transpose

    def __init__(
        self,
        A: Matrix,
        shape: Shape | None = None,
        *,
        dtype: Any = None,
        device: Device = None,
        symmetry: Symmetry = "general",
        triangle: Triangle = "both",
        ignore_other_triangle: bool = False,
    ) -> None:
        if (symmetry, triangle) == ("general", "both"):
            source = storage_of(A, shape)
        elif declared := from_arrays(A, shape, symmetry, triangle, ignore_other_triangle):
            source = declared
            check_shape(source.pattern.shape, shape)
        else:
            raise TypeError("a symmetry can be declared only together with index arrays")
        if dtype is not None and name_of(dtype) != source.dtype:
            name = name_of(dtype)
            if promote(name) != name:
                raise TypeError(f"a matrix cannot hold {name}")
            require_fit(source.dtype, name)
            source = Storage.borrowing(source.pattern, source.values(), name).moved(source.place)
        self._storage = source.copy(chosen(source.place, device))

    @classmethod
    def _holding(cls, storage: Storage) -> Self:
        matrix = object.__new__(cls)
        matrix._storage = storage
        return matrix

    @classmethod
    def from_dense(cls, dense: Array, *, keep_zeros: bool = False) -> Self:
        """The entries that are not zero, or with `keep_zeros` all of them."""
        return cls._holding(from_dense(dense, keep_zeros))

    @property
    def pattern(self) -> Pattern:
        """The indices, which other values can share: `Sparse((values, S.pattern))`."""
        return self._storage.pattern._linked()

    @property
    def shape(self) -> Shape:
        """The rows and columns, of one member if this is a batch."""
        return self._storage.pattern.shape

    @property
    def nnz(self) -> int:
        """The cells of the pattern."""
        return self._storage.pattern.nnz

    @property
    def batch(self) -> int | None:
        """The number of members, or None for a single matrix."""
        return self._storage.batch

    @property
    def dtype(self) -> Any:
        """As a dtype of the framework that the matrix came from."""
        return self._storage.place.dtype(self._storage.dtype)

    @property
    def device(self) -> str:
        """Where the values lie: "cpu", or for example "cuda:0"."""
        return device_name(self._storage.place)

    def values(self) -> Array:
        """A copy of the values, in the order of the entries that the matrix was made from."""
        return self._storage.values()

    def _writable(self) -> Storage:
        if self._shared:
            self._storage, self._shared = self._storage.copy(self._storage.place), False
        self._storage.derived.clear()
        return self._storage

    def _new_values(self, values: Array) -> tuple[Storage, Place, _core.View]:
        """The storage to write, where to do so, and the values in its type."""
        storage = self._writable()
        values, home = locate(values)
        require_fit(home.dtype_name(values), storage.dtype)
        view = home.view(storage.pattern._flatten(values), storage.dtype)
        return storage, joint(storage.place, home), view

    def set_values(self, values: Array, *, skip: Array | None = None) -> None:
        """Copies new values, in that same order. Members for which `skip` is true keep theirs."""
        storage, place, view = self._new_values(values)
        _core.sparse_set_values(context_for(place, skip), storage.handle, view)

    def to(self, device: Device = None, dtype: Any = None) -> Sparse:
        """A copy, on another device or in another type."""
        return Sparse(self, dtype=dtype, device=device)

    def convert(self, format: Format, blocks: Shape = (1, 1)) -> Sparse:
        """A copy with the sorted entries of a format. Blocks are filled up with zeros."""
        a = self._storage
        handle = _core.sparse_convert(a.place.context(), a.handle, format, *blocks)
        return Sparse._holding(Storage.made(handle, a.place, a.batch))

    def _whole(self) -> Sparse:
        """Itself, or a copy with both triangles if it stores one."""
        return self.convert("csr") if self._storage.pattern._is_mirrored else self

    def _transposed(self, trans: str) -> Sparse:
        a = self._storage
        if trans not in a.derived:
            handle = _core.sparse_transpose(a.place.context(), a.handle, trans)
            a.derived[trans] = Storage.made(handle, a.place, a.batch)
        transposed = Sparse._holding(a.derived[trans])
        transposed._shared = True
        return transposed

    @property
    def T(self) -> Sparse:
        """The transpose: a copy in sorted order, which is made once for each set of values."""
        return self._transposed("T")

    @property
    def H(self) -> Sparse:
        """The conjugate transpose, likewise."""
        return self._transposed("H")

    def _filled(self, function: Any, *shape: int) -> Array:
        a = self._storage
        result = a.place.empty(shape if a.batch is None else (a.batch, *shape), a.dtype)
        function(a.place.context(), a.handle, a.place.export(result))
        return result

    def toarray(self) -> Array:
        """The dense matrix, in the framework that the matrix came from."""
        return self._filled(_core.sparse_to_dense, *self.shape)

    def diagonal(self) -> Array:
        """The diagonal, with zeros where it is not stored."""
        return self._filled(_core.sparse_diagonal, min(self.shape))

    def to_scipy(self, format: Format = "csr") -> Any:
        """A sorted SciPy sparse array without duplicates; for a batch, a list of them."""
        return _exports.to_scipy(self._storage, format)

    def to_cupy(self, format: Format = "csr") -> Any:
        """The same for CuPy."""
        return _exports.to_cupy(self._storage, format)

    def to_torch(self, format: Format = "csr") -> Any:
        """The same as one PyTorch tensor, on the matrix's device."""
        return _exports.to_torch(self._storage, format)

    def __matmul__(self, other: Array | Matrix) -> Any:
        if (product := times_plain(self._storage, other)) is not None:
            return product
        if is_sparse(other):
            return Sparse._holding(sparse_product(self._storage, storage_of(other)))
        return with_dense(self._storage, Operand(other), swap=False)

    def __rmatmul__(self, other: Array | Matrix) -> Any:
        if is_sparse(other):
            return Sparse._holding(sparse_product(storage_of(other), self._storage))
        if getattr(other, "ndim", None) == 1:
            return times_dense(self._storage, other, "T")
        return with_dense(self._storage, Operand(other), swap=True)

    def matvec(self, x: Array) -> Array:
        """A x. With `rmatvec` it lets SciPy's iterative solvers take the matrix."""
        return times_dense(self._storage, x)

    def rmatvec(self, x: Array) -> Array:
        """The product of the conjugate transpose and x."""
        return times_dense(self._storage, x, "H")

    def _sum(self, alpha: int, beta: int, other: Matrix) -> Sparse:
        if not is_sparse(other):
            raise TypeError(f"only a sparse matrix can be added to one, not {type(other).__name__}")
        return Sparse._holding(sparse_sum(self._storage, storage_of(other), alpha, beta))

    def __add__(self, other: Matrix) -> Sparse:
        return self._sum(1, 1, other)

    __radd__ = __add__

    def __sub__(self, other: Matrix) -> Sparse:
        return self._sum(1, -1, other)

    def __rsub__(self, other: Matrix) -> Sparse:
        return self._sum(-1, 1, other)

    def _scaled(self, operation: Callable[[Array, complex], Array], scalar: complex) -> Sparse:
        if not isinstance(scalar, numbers.Complex):
            return NotImplemented  # type: ignore[no-any-return]
        a = self._storage
        if scalar.imag and a.pattern._is_hermitian:  # it would not stay so; a sum declares nothing
            a = sparse_sum(a, a, 1, 0)
        scaled = operation(a.values(with_scalars(a.dtype, scalar)), number(scalar))
        return Sparse._holding(Storage.borrowing(a.pattern, scaled).copy(a.place))

    def __mul__(self, factor: complex) -> Sparse:
        return self._scaled(operator.mul, factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: complex) -> Sparse:
        if isinstance(divisor, numbers.Complex) and not divisor:
            raise ZeroDivisionError("a sparse matrix cannot be divided by zero")
        return self._scaled(operator.truediv, divisor)

    def __neg__(self) -> Sparse:
        return self * -1

    def __copy__(self, memo: object = None) -> Sparse:
        return self.to()

    __deepcopy__ = __copy__

    def __reduce__(self) -> tuple[Any, ...]:
        whole = self._whole()
        return _unpickle, (whole.values(), whole.pattern, self.device)

    def __repr__(self) -> str:
        members = "" if self.batch is None else f"{self.batch} of "
        return (
            f"<nonzero.Sparse: {members}{self.shape[0]} by {self.shape[1]}, {self.nnz} entries, "
            f"{self._storage.dtype}, {self.device}>"
        )


def _unpickle(values: Array, pattern: Pattern, device: str) -> Sparse:
    return Sparse((values, pattern), device=device)

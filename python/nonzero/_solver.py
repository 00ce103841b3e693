"""The direct solver's functions."""

from typing import Any

import numpy as np

from . import _core
from ._factor import Factor
from ._operands import Operand
from ._pattern import Pattern
from ._places import chosen, joint
from ._shortcuts import scipy_solve
from ._solves import solve_members, solver_options
from ._storage import storage_of
from ._types import (
    Array,
    Device,
    Matrix,
    Method,
    Ordering,
    Shape,
    name_of,
    solver_type,
    solver_types,
)


def solve(
    A: Matrix,
    b: Array,
    *,
    method: Method = "auto",
    ordering: Ordering | Array = "auto",
    device: Device = None,
    shape: Shape | None = None,
    pivoting: bool = True,
    mixed_precision: bool = False,
) -> Array:
    """Solves A x = b and checks the residual. A matrix that is not square gives least squares.

    Args:
        A: The matrix, or a batch of them.
        b: A vector or a matrix of columns; see `Factor.solve`. x has its kind and device.
        method: "auto" chooses among the others from the values.
        ordering: The fill-reducing ordering, or a permutation: unknown `ordering[k]` goes k-th.
        device: Where the work runs; by default on a GPU if A or b lies on one.
        shape: For a matrix that is given as a tuple of arrays.
        pivoting: If false, LDLT keeps the order of the analysis, as quasi-definite matrices allow.
        mixed_precision: Factor in single precision while refinement still reaches double.

    Raises:
        numpy.linalg.LinAlgError: A subclass of it that names the numerical failure.

    Warns:
        NearSingularWarning: A is singular to working precision.
    """
    options = solver_options(method, ordering, pivoting, mixed_precision)
    if device is shape is None and (x := scipy_solve(A, b, options)) is not None:
        return x
    a, operand = storage_of(A, shape), Operand(b)
    needed, dtype = solver_types(a.dtype, operand.dtype)
    place = chosen(joint(a.place, operand.place), device)
    a = a.cast(needed).for_solver(place)
    arguments = a.handle, *options
    return solve_members(
        _core.solve_once, arguments, place, operand, a.pattern.shape, a.batch, dtype
    )


def factorize(
    A: Matrix,
    *,
    method: Method = "auto",
    ordering: Ordering | Array = "auto",
    device: Device = None,
    shape: Shape | None = None,
    pivoting: bool = True,
    mixed_precision: bool = False,
    shift: Array | float | None = None,
    check: bool = True,
) -> Factor:
    """Analyzes and factors A. Values of the shape (members, entries) give a batch of factors.

    The options are those of `solve`, and `shift` and `check` those of `Factor.refactor`.
    """
    a = storage_of(A, shape)
    dtype, place = solver_type(a.dtype), chosen(a.place, device)
    a = a.cast(dtype).for_solver(place)
    options = solver_options(method, ordering, pivoting, mixed_precision)
    factor = Factor(a.pattern, dtype, place, options)
    factor.refactor(a, shift=shift, check=check)
    return factor


def analyze(
    A: Matrix | Pattern,
    *,
    dtype: Any = None,
    method: Method = "auto",
    ordering: Ordering | Array = "auto",
    device: Device = None,
    shape: Shape | None = None,
    pivoting: bool = True,
    mixed_precision: bool = False,
) -> Factor:
    """Analyzes a matrix or a bare pattern, for `Factor.refactor` to factor.

    `stats` then gives the factor's size. `dtype` is by default A's, or float64 for a pattern.
    """
    options = solver_options(method, ordering, pivoting, mixed_precision)
    if isinstance(A, Pattern):
        name = solver_type("float64" if dtype is None else name_of(dtype))
        factor = Factor(A, name, chosen(A._place, device), options)
        _core.analyze_pattern(factor._place.context(), factor._handle, A._handle, name)
        return factor
    a = storage_of(A, shape)
    name, place = solver_type(a.dtype if dtype is None else name_of(dtype)), chosen(a.place, device)
    a = a.cast(name).for_solver(place)
    factor = Factor(a.pattern, name, place, options)
    _core.analyze(joint(place, a.place).context(), factor._handle, a.handle)
    return factor


def order(
    A: Matrix | Pattern, ordering: Ordering = "auto", *, shape: Shape | None = None
) -> np.ndarray[Any, Any]:
    """A fill-reducing permutation of A + A^T, in the form that `ordering=` takes."""
    pattern = A if isinstance(A, Pattern) else storage_of(A, shape).pattern
    permutation = np.empty(pattern.shape[0], np.int64)
    _core.order(pattern._place.context(), pattern._handle, ordering, permutation)
    return permutation

"""The differentiable functions."""

from collections.abc import Callable

import torch
from torch import Tensor

from .._pattern import Pattern
from .._shortcuts import tensor_times
from .._types import Matrix, Shape, Trans
from . import _operators
from ._matrices import Parsed, handle_for, is_dense, parse, promoted
from ._tensors import with_values
from ._tracing import traced_on_patterns
from ._workspace import Workspace

_NO_VALUES = torch.empty(0, device="cpu")
_SOLVED = (torch.float32, torch.float64, torch.complex64, torch.complex128)


def _members(a: Parsed, *operands: Tensor) -> int | None:
    sizes = [len(x) for x in operands if x.ndim == 3]
    if a.values.ndim == 2 or a.pattern.batch is not None:
        sizes.append(a.pattern.batch or len(a.values))
    return max(sizes) if sizes else None


def _for_members(values: Tensor, members: int) -> Tensor:
    return values.expand(members, -1) if values.ndim == 2 else values


def _are_plain(values: Tensor, b: Tensor) -> bool:
    """Neither is a batch or needs converting."""
    if not is_dense(b) or values.ndim != 1 or b.ndim > 2:
        return False
    return values.dtype is b.dtype and b.dtype in _SOLVED and values.device == b.device


def _apply(
    function: Callable[[Tensor, Tensor, bool], Tensor],
    a: Parsed,
    b: Tensor,
    trans: Trans,
    solves: bool,
) -> Tensor:
    """Calls function(values, b, adjoint) with one type, and with one batch if there is any."""
    if trans == "N" and a.pattern.batch is None and _are_plain(a.values, b):
        return function(a.values, b, False)
    if trans not in ("N", "T", "H"):
        raise ValueError(f"trans must be one of 'N', 'T', 'H', not {trans!r}")
    values, b = promoted(a.values, b, least=torch.float32 if solves else None)
    if trans == "T" and b.is_complex():
        return _apply(function, a, b.conj(), "H", solves).conj().resolve_conj()
    members = _members(a, b)
    if members is None:
        return function(values, b, trans != "N")
    vectors = b.ndim == 1 or (
        solves and b.shape == (members, a.pattern.shape[0 if trans == "N" else 1])
    )
    columns = (b.unsqueeze(-1) if vectors else b).expand(members, -1, -1)
    x = function(_for_members(values, members), columns, trans != "N")
    return x.squeeze(-1) if vectors else x


def _product(a: Parsed, x: Tensor, trans: Trans) -> Tensor:
    rows = a.pattern.shape[0 if trans == "N" else 1]

    def multiply(values: Tensor, x: Tensor, adjoint: bool) -> Tensor:
        return _operators.product(a.handle, values, x, rows, adjoint)

    return _apply(multiply, a, x, trans, solves=False)


@traced_on_patterns
def matmul(A: Matrix | Tensor, B: Matrix | Tensor, *, shape: Shape | None = None) -> Tensor:
    """A @ B, where one factor is sparse and the other a dense vector, matrix or batch of matrices.

    `shape` is for a sparse factor that is given as `(values, (rows, cols))`.
    """
    if not is_dense(A):
        if not is_dense(B):
            raise TypeError("one factor must be a dense tensor")
        as_it_is = isinstance(A, Tensor) and shape is None
        plain: Tensor | None = tensor_times(A, B) if as_it_is else None
        return _product(parse(A, shape, B), B, "N") if plain is None else plain
    if A.ndim == 1:
        return _product(parse(B, shape, A), A, "T")
    return _product(parse(B, shape, A), A.mT, "T").mT


@traced_on_patterns
def sddmm(
    C: Matrix | Pattern,
    U: Tensor,
    V: Tensor,
    alpha: complex = 1,
    beta: complex = 0,
    *,
    shape: Shape | None = None,
) -> Tensor:
    """alpha (U @ V) + beta C on C's pattern alone, where U is m by k and V is k by n.

    A sparse tensor gives a tensor of its layout. A pattern, or any other matrix, gives the values
    in its entry order, in which each duplicate has the whole product.
    """
    if U.ndim < 2 or V.ndim < 2:
        raise ValueError("U and V must be matrices")
    if isinstance(C, Pattern):
        c, beta = Parsed(handle_for(C), C, _NO_VALUES), 0
        u, v = promoted(U, V)
    else:
        c = parse(C, shape, U)
        values, u, v = promoted(c.values, U, V)
    members = _members(c, u, v)
    if members is not None:
        u, v = u.expand(members, -1, -1), v.expand(members, -1, -1)
    result = _operators.sampled(c.handle, u, v.mH, list(c.pattern._values_shape(members)))
    if alpha != 1:
        result = alpha * result
    if beta != 0:
        result = result + beta * values
    if c.tensor is None:
        return result
    if result.ndim > 1:
        raise ValueError("a batch of products needs a batched tensor C, or a pattern")
    return with_values(result, c.tensor.detach(), c.pattern)


@traced_on_patterns
def solve_triangular(
    A: Matrix,
    b: Tensor,
    lower: bool = True,
    trans: Trans = "N",
    unit_diagonal: bool = False,
    *,
    shape: Shape | None = None,
) -> Tensor:
    """Solves op(T) x = b for a triangle T of A. Entries outside it get a gradient of zero."""
    a = _on_one_pattern(parse(A, shape, b))

    def substitute(values: Tensor, b: Tensor, adjoint: bool) -> Tensor:
        return _operators.triangular(a.handle, values, b, bool(lower), bool(unit_diagonal), adjoint)

    return _apply(substitute, a, b, trans, solves=True)


def _on_one_pattern(a: Parsed) -> Parsed:
    if a.pattern.batch is None:
        return a
    shared = a.pattern._of_each_member
    return Parsed(handle_for(shared), shared, a.values.reshape(a.pattern.batch, -1), a.tensor)


def _square(a: Parsed) -> Parsed:
    if a.pattern.shape[0] != a.pattern.shape[1]:
        raise ValueError(f"the matrix must be square, but has the shape {a.pattern.shape}")
    return a


def _with_own_factor(a: Parsed) -> Parsed:
    """A factor must go with the graph that needs it, not stay with a tensor's indices."""
    a = _on_one_pattern(a)
    return a if a.tensor is None else a._replace(handle=Workspace(a.pattern, planned=False))


def solve_with(a: Parsed, b: Tensor, trans: Trans) -> Tensor:
    def invert(values: Tensor, b: Tensor, adjoint: bool) -> Tensor:
        return _operators.solve(a.handle, values, b, adjoint)

    return _apply(invert, _square(a), b, trans, solves=True)


def logdet_of(a: Parsed) -> Tensor:
    return _operators.logdet(a.handle, promoted(_square(a).values, least=torch.float32)[0], None)


@traced_on_patterns
def solve(A: Matrix, b: Tensor, trans: Trans = "N", *, shape: Shape | None = None) -> Tensor:
    """Solves op(A) x = b for a square A. The backward pass reuses the factor.

    With `(values, pattern)` the pattern keeps the analysis and the last factor, as a Solver does.
    """
    return solve_with(_with_own_factor(parse(A, shape, b)), b, trans)


@traced_on_patterns
def logdet(A: Matrix, *, shape: Shape | None = None) -> Tensor:
    """log det A, as `torch.logdet` defines it. It can be differentiated once."""
    return logdet_of(_with_own_factor(parse(A, shape)))

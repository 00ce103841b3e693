"""Brings every form of matrix to a handle and a tensor of values."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._formats import check_shape, from_tensor, unpack
from .._pattern import Pattern, new_pattern
from .._places import locate
from .._sparse import Sparse
from .._types import Matrix, Shape
from ._operators import Handle
from ._tensors import values_of, workspace_for
from ._workspace import Link, Workspace

Pattern._make_link = Link


class Parsed(NamedTuple):
    handle: Handle
    pattern: Pattern
    values: Tensor  # a vector, or a batch of vectors
    tensor: Tensor | None = None  # the sparse tensor that was given


def is_dense(x: object) -> bool:
    return isinstance(x, Tensor) and x.layout is torch.strided


def handle_of(link: Link) -> Handle:
    return link.token if torch.compiler.is_compiling() else link.workspace


def handle_for(pattern: Pattern) -> Handle:
    if pattern._torch is None:
        pattern._torch = Link(pattern)
    return handle_of(pattern._torch)


def on_pattern(handle: Handle, pattern: Pattern, values: Tensor) -> Parsed:
    if not isinstance(values, Tensor):
        raise TypeError(f"the values must be a tensor, not a {type(values).__name__}")
    if values.ndim != 1:
        values = pattern._flatten(values)
    pattern._check_values(values.shape)
    return Parsed(handle, pattern, values)


def _parse_with_indices(A: Matrix, shape: Shape | None, like: Tensor | None) -> Parsed:
    if isinstance(A, Tensor) and A.layout is not torch.strided:
        A = A.coalesce() if A.layout is torch.sparse_coo else A
        workspace = workspace_for(from_tensor(A))
        return Parsed(workspace, workspace.pattern, values_of(A, workspace.pattern), A)
    if isinstance(A, Sparse):
        whole = A._whole()
        return parse((_tensor(whole.values(), like), whole.pattern), shape)
    stored = unpack(A, shape)
    if stored is None:
        raise TypeError(f"a sparse matrix is needed, not a {type(A).__name__}")
    pattern = new_pattern()._create(stored)
    return on_pattern(Workspace(pattern, planned=False), pattern, _tensor(stored.values, like))


def _tensor(values: Any, like: Tensor | None) -> Tensor:
    """Values from another framework are constants, which follow the dense operand."""
    if isinstance(values, Tensor):
        return values
    return torch.as_tensor(locate(values)[0], device=None if like is None else like.device)


def parse(A: Matrix, shape: Shape | None, like: Tensor | None = None) -> Parsed:
    if isinstance(A, tuple) and len(A) == 2 and isinstance(A[1], Pattern):
        values, pattern = A
        parsed = on_pattern(handle_for(pattern), pattern, values)
    else:
        parsed = _parse_with_indices(A, shape, like)
    if shape is not None:
        check_shape(parsed.pattern.shape, shape)
    return parsed


def _floating(dtype: torch.dtype) -> torch.dtype:
    """The type that NumPy lets an integer count as beside a floating-point one."""
    if dtype.is_floating_point or dtype.is_complex:
        return dtype
    return {1: torch.float16, 2: torch.float32}.get(dtype.itemsize, torch.float64)


def promoted(*tensors: Tensor, least: torch.dtype | None = None) -> tuple[Tensor, ...]:
    """In their common type by NumPy's rules, which must hold `least` too."""
    first = tensors[0]
    dtype = first.dtype if first.is_floating_point() or first.is_complex() else torch.float64
    for tensor in tensors[1:]:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"a tensor is needed, not a {type(tensor).__name__}")
        if tensor.device != first.device:
            raise ValueError(f"the operands lie on {first.device} and on {tensor.device}")
        if tensor.dtype != dtype:
            dtype = torch.promote_types(dtype, _floating(tensor.dtype))
    if least is not None:
        dtype = torch.promote_types(dtype, least)
    return tuple([tensor if tensor.dtype == dtype else tensor.to(dtype) for tensor in tensors])

"""PyTorch's sparse tensors as a pattern and values, and back."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._formats import Stored
from .._pattern import Pattern, new_pattern
from ._workspace import Workspace


def indices_of(a: Tensor) -> tuple[Tensor, ...]:
    if a.layout is torch.sparse_coo:
        return (a._indices(),)
    if a.layout in (torch.sparse_csr, torch.sparse_bsr):
        return a.crow_indices(), a.col_indices()
    return a.ccol_indices(), a.row_indices()


_seen: "weakref.WeakKeyDictionary[torch.UntypedStorage, Workspace]" = weakref.WeakKeyDictionary()


def workspace_for(stored: Stored) -> Workspace:
    """Keeps a tensor's checked, sorted and transposed indices for as long as it has them.

    Nothing tells whether they were changed in place, so each call compares them with the pattern.
    """
    key = (stored.row if stored.format in ("csc", "bsc") else stored.col).untyped_storage()
    workspace = _seen.get(key)
    if workspace is None or not workspace.pattern._matches(stored):
        workspace = _seen[key] = Workspace(new_pattern()._create(stored), planned=False)
    return workspace


def _constructor_values(a: Tensor) -> Tensor | None:
    """What a compressed tensor was made from, unless its own gradient is being watched."""
    node: Any = a.grad_fn
    if node is None or node.name() != "SparseCompressedTensorBackward0":
        return None
    if a.retains_grad or a._backward_hooks:
        return None
    try:
        given: Tensor = node._saved_values
    except RuntimeError:  # they have been changed, or freed by a backward pass
        return None
    own = a.detach().values()
    return given if (given.data_ptr(), given.stride()) == (own.data_ptr(), own.stride()) else None


def values_of(a: Tensor, pattern: Pattern) -> Tensor:
    """The values as one vector, with a's history.

    The derivative of PyTorch's constructors of compressed tensors goes through a dense matrix, so
    it is gone round.
    """
    if not (a.requires_grad and torch.is_grad_enabled()):
        return a.values().reshape(-1)
    given = _constructor_values(a)
    return _values(a, pattern) if given is None else given.reshape(-1)


def _with_values(model: Tensor, values: Tensor) -> Tensor:
    indices = indices_of(model)
    if model.layout is torch.sparse_coo:
        return torch.sparse_coo_tensor(
            indices[0], values, model.shape, is_coalesced=True, check_invariants=False
        )
    major, minor = indices
    return torch.sparse_compressed_tensor(
        major, minor, values, model.shape, layout=model.layout, check_invariants=False
    )


def _entries_of(grad: Tensor, model: Tensor, pattern: Pattern) -> Tensor:
    """A gradient of any layout and pattern, at the model's entries."""
    if grad.layout is model.layout:
        grad = grad.coalesce() if grad.layout is torch.sparse_coo else grad
        if all(map(torch.equal, indices_of(grad), indices_of(model))):
            return values_of(grad, pattern)
    row, col, _ = (torch.from_numpy(x).to(grad.device) for x in pattern.coordinates())
    rows, cols = pattern.shape
    if model.ndim == 3:
        shares = torch.arange(len(row), device=row.device) * len(model) // max(len(row), 1)
        row += rows * (model._indices()[0] if model.layout is torch.sparse_coo else shares)
    if grad.layout is torch.strided:
        return grad.flatten(0, -2)[row, col]
    grad = grad.to_sparse(layout=torch.sparse_coo).coalesce()
    *member, i, j = grad.indices()
    stored = (i + rows * member[0] if member else i) * cols + j
    wanted = row * cols + col
    place = torch.searchsorted(stored, wanted)
    found = torch.cat([stored, stored.new_full((1,), -1)])[place] == wanted
    return torch.cat([grad.values(), grad.values().new_zeros(1)])[place].where(found, 0)


class _WithValues(torch.autograd.Function):
    """A tensor with another's indices."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, model: Tensor, pattern: Pattern) -> Tensor:
        ctx.model, ctx.pattern = model, pattern
        dense = values.resolve_conj().resolve_neg().contiguous()
        return _with_values(model, dense.view(model.values().shape))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _entries_of(grad, ctx.model, ctx.pattern), None, None


class _Values(torch.autograd.Function):
    """The adjoint of that. With Tensor.values, second derivatives would silently lack terms."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, pattern: Pattern) -> Tensor:
        ctx.model, ctx.pattern = a.detach(), pattern
        return a.detach().values().reshape(-1).detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return with_values(grad, ctx.model, ctx.pattern), None


with_values: Callable[[Tensor, Tensor, Pattern], Tensor] = _WithValues.apply
_values: Callable[[Tensor, Pattern], Tensor] = _Values.apply

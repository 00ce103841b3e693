"""The differentiable primitives. The derivative of each is made of the others.

Each takes a workspace, two tensors and some constants. Eager calls go through an autograd.Function,
whose overhead is a fraction of a custom operator's. Compiled graphs get the custom operator, with a
token in place of the workspace. Both share one kernel and one derivative.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._torch_place import has_tangents
from ._workspace import Workspace, workspace_of

Handle: TypeAlias = Workspace | Tensor
Gradients: TypeAlias = tuple[Tensor | None, Tensor | None]
Operator: TypeAlias = Callable[..., Tensor]


def _operator(
    name: str,
    constants: str,
    shape: Callable[..., Any],
    derivative: Callable[..., Gradients],
    keeps_result: bool = False,
) -> Operator:
    """Wraps the method `name` of Workspace, whose result has shape(a, b, *constants).

    derivative(handle, needed, a, b, grad, *constants) gets the result as b if `keeps_result`.
    """
    kernel: Operator = getattr(Workspace, name)

    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        handle, a, b, *ctx.constants = inputs
        token, ctx.workspace = (handle, None) if isinstance(handle, Tensor) else (None, handle)
        ctx.save_for_backward(token, a, output if keeps_result else b)

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        token, a, b = ctx.saved_tensors
        needed = ctx.needs_input_grad[1:3]
        gradients = derivative(ctx.workspace or token, needed, a, b, grad, *ctx.constants)
        return None, *gradients, *[None] * len(ctx.constants)

    def forward(ctx: Any, *inputs: Any) -> Tensor:
        output = kernel(*inputs)
        save(ctx, inputs, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(f"Nonzero{name.title()}", (torch.autograd.Function,), methods)
    recorded: Operator = function.apply

    compiled = torch.library.custom_op(
        f"nonzero::{name}",
        lambda token, *rest: _unrecorded(kernel, token, *rest),
        mutates_args=(),
        schema=f"(Tensor token, Tensor a, Tensor? b{constants}) -> Tensor",
        tags=(torch.Tag.cudagraph_unsafe,),
    )
    compiled.register_fake(lambda token, a, *rest: a.new_empty(shape(a, *rest)))
    compiled.register_autograd(backward, setup_context=save)

    def call(handle: Handle, a: Tensor, b: Tensor | None, *rest: object) -> Tensor:
        if isinstance(handle, Tensor):
            result: Tensor = compiled(handle, a, b, *rest)
            return result
        wanted = a.requires_grad or (b is not None and b.requires_grad)
        # A tangent must reach the Function, which refuses it, rather than be dropped.
        if (wanted and torch.is_grad_enabled()) or has_tangents():
            return recorded(handle, a, b, *rest)
        return kernel(handle, a, b, *rest)

    return call


def _unrecorded(kernel: Operator, token: Tensor, *rest: object) -> Tensor:
    with torch.no_grad():
        return kernel(workspace_of(token), *rest)


def _rows(x: Tensor) -> int:
    return x.shape[0 if x.ndim == 1 else -2]


def _outer(handle: Handle, values: Tensor, left: Tensor, right: Tensor, adjoint: bool) -> Tensor:
    """The gradient for the values of op(A) in <left, op(A) right>."""
    u, w = (right, left) if adjoint else (left, right)
    return sampled(handle, u, w, list(values.shape))


def _product_derivative(
    handle: Handle, needed: Any, values: Tensor, x: Tensor, grad: Tensor, rows: int, adjoint: bool
) -> Gradients:
    if grad.ndim > 1 and all(needed):  # a sum's gradient is a broadcast, which both would expand
        grad = grad.contiguous()
    return (
        _outer(handle, values, grad, x, adjoint) if needed[0] else None,
        product(handle, values, grad, _rows(x), not adjoint) if needed[1] else None,
    )


def _sampled_derivative(
    handle: Handle, needed: Any, u: Tensor, w: Tensor, grad: Tensor, shape: list[int]
) -> Gradients:
    return (
        product(handle, grad, w, _rows(u), False) if needed[0] else None,
        product(handle, grad, u, _rows(w), True) if needed[1] else None,
    )


def _triangle_derivative(
    handle: Handle, needed: Any, values: Tensor, _: None, grad: Tensor, lower: bool, strict: bool
) -> Gradients:
    return triangle(handle, grad, None, lower, strict), None


def _solve_derivative(
    handle: Handle, needed: Any, values: Tensor, x: Tensor, grad: Tensor, adjoint: bool
) -> Gradients:
    y = solve(handle, values, grad, not adjoint)
    return _outer(handle, values, -y, x, adjoint) if needed[0] else None, y


def _triangular_derivative(
    handle: Handle, needed: Any, values: Tensor, x: Tensor, grad: Tensor, *constants: bool
) -> Gradients:
    lower, unit, adjoint = constants
    y = triangular(handle, values, grad, lower, unit, not adjoint)
    if not needed[0]:
        return None, y
    return triangle(handle, _outer(handle, values, -y, x, adjoint), None, lower, unit), y


def _logdet_derivative(
    handle: Handle, needed: Any, values: Tensor, _: None, grad: Tensor
) -> Gradients:
    return grad.unsqueeze(-1) * inverse(handle, values, None), None


def _inverse_derivative(*arguments: object) -> Gradients:
    raise NotImplementedError("nonzero.torch.logdet can be differentiated only once")


def _product_shape(values: Tensor, x: Tensor, rows: int, adjoint: bool) -> tuple[int, ...]:
    return (rows,) if x.ndim == 1 else (*x.shape[:-2], rows, x.shape[-1])


def _first_shape(a: Tensor, *rest: object) -> torch.Size:
    return a.shape


def _second_shape(a: Tensor, b: Tensor, *rest: object) -> torch.Size:
    return b.shape


product: Operator = _operator(
    "product", ", SymInt rows, bool adjoint", _product_shape, _product_derivative
)
sampled: Operator = _operator(
    "sampled", ", SymInt[] shape", lambda u, w, shape: shape, _sampled_derivative
)
triangle: Operator = _operator(
    "triangle", ", bool lower, bool strict", _first_shape, _triangle_derivative
)
solve: Operator = _operator(
    "solve", ", bool adjoint", _second_shape, _solve_derivative, keeps_result=True
)
triangular: Operator = _operator(
    "triangular",
    ", bool lower, bool unit, bool adjoint",
    _second_shape,
    _triangular_derivative,
    keeps_result=True,
)
logdet: Operator = _operator("logdet", "", lambda values, _: values.shape[:-1], _logdet_derivative)
inverse: Operator = _operator("inverse", "", _first_shape, _inverse_derivative)

"""PyTorch's tensors, streams and allocator. Imported when the first tensor is seen."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from . import _contexts, _core
from ._contexts import HOST
from ._errors import DeviceError
from ._places import Place
from ._types import NATIVE, Array, name_of

_DTYPES = {name_of(dtype): dtype for dtype in vars(torch).values() if type(dtype) is torch.dtype}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


class _Allocator:
    """Gives the library its blocks as tensors."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._blocks: dict[int, torch.Tensor] = {}
        self.streams: dict[int, torch.cuda.Stream] = {}  # all that the library has worked on

    def allocate(self, size: int) -> int:
        block = torch.empty(size, dtype=torch.uint8, device=self._device)
        self._blocks[block.data_ptr()] = block
        return block.data_ptr()

    def release(self, address: int) -> None:
        """Work on any of the streams may still use the block; PyTorch knows only of its own."""
        block = self._blocks.pop(address)
        if len(self.streams) > 1:
            for stream in list(self.streams.values()):
                block.record_stream(stream)


class TorchPlace(Place):
    """PyTorch on the CPU or on one card."""

    def __init__(self, card: int) -> None:
        super().__init__(card)
        self._device = torch.device("cpu") if card == HOST else torch.device("cuda", card)
        if card != HOST and card >= torch.cuda.device_count():
            raise DeviceError(f"there is no CUDA device {card}")
        self._allocator = _Allocator(self._device)
        self._models = {
            name: torch.empty(0, dtype=_DTYPES[name], device=self._device)
            for name in (*NATIVE, "bfloat16")
        }

    def on(self, card: int) -> Place:
        return torch_place(card) if card == HOST or torch.cuda.is_available() else super().on(card)

    def stream(self) -> int:
        # torch.cuda.current_stream builds an object, which takes longer than a launch.
        return 0 if self.card == HOST else torch._C._cuda_getCurrentRawStream(self.card)

    def context(self) -> _core.Handle:
        if self.card == HOST:
            return _contexts.context(HOST)
        stream = self.stream()
        if stream not in self._allocator.streams:
            self._allocator.streams[stream] = torch.cuda.current_stream(self.card)
        return _contexts.context(self.card, stream, self._allocator)

    def dtype(self, name: str) -> Any:
        return _DTYPES[name]

    def dtype_name(self, x: Array) -> str:
        return _NAMES[x.dtype]

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return self._models[dtype].new_empty(shape)  # twice as fast as torch.empty

    def from_host(self, x: np.ndarray[Any, Any]) -> Array:
        return torch.from_numpy(x).to(self._device)

    def export(self, x: Array) -> _core.View:
        return to_dlpack(x)

    def view(self, x: Array, dtype: str) -> _core.View:
        refuse_gradient(x)
        if x.dtype is not _DTYPES[dtype]:
            x = x.to(_DTYPES[dtype])
        if x.is_conj() or x.is_neg():
            x = x.resolve_conj().resolve_neg()
        return to_dlpack(x)

    def packed(self, x: Array, dtype: str) -> _core.View:
        return self.view(x.contiguous(), dtype)

    def output(self, x: Array) -> _core.View:
        refuse_gradient(x)
        if x.is_conj() or x.is_neg():
            raise ValueError("a lazily conjugated or negated tensor cannot be an output")
        torch.autograd.graph.increment_version(x)
        return to_dlpack(x)

    def map_plain(
        self,
        function: Callable[..., None],
        arguments: tuple[object, ...],
        x: Array,
        rows: int,
        dtype: str,
    ) -> Array | None:
        if not isinstance(x, torch.Tensor) or x.dtype is not _DTYPES[dtype] or not 0 < x.ndim < 3:
            return None
        if x.device != self._device or x.layout is not torch.strided:
            return None
        view = self.view(x, dtype)
        y = x.new_empty(rows) if x.ndim == 1 else x.new_empty(rows, x.size(1))
        function(self.context(), *arguments, view, to_dlpack(y))
        return y


torch_place = cache(TorchPlace)


def place_of_tensor(x: torch.Tensor) -> Place:
    if x.layout is not torch.strided:
        raise TypeError("a dense tensor is needed here, not a sparse one")
    if not x.is_cuda and not x.is_cpu:
        raise ValueError(f"a tensor lies on {x.device}, but nonzero works on the CPU and with CUDA")
    return torch_place(x.get_device())


def has_tangents() -> bool:
    """Whether forward-mode differentiation is on."""
    return forward_ad._current_level >= 0


def refuse_gradient(x: torch.Tensor) -> None:
    if x.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            "this call would lose a tensor's gradient: use nonzero.torch, or detach the tensor"
        )
    if has_tangents() and x.layout is torch.strided:  # no other layout can be unpacked
        _, tangent = forward_ad.unpack_dual(x)  # type: ignore[no-untyped-call]
        if tangent is not None:
            raise NotImplementedError("this call would lose a tensor's tangent: detach the tensor")

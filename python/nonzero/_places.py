"""A place is a framework on a device. It reads and makes arrays, and has a current context."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np

from . import _contexts, _core
from ._contexts import HOST, MemoryUsage
from ._errors import DeviceError
from ._types import NATIVE, Array, Device, is_complex


class _Names(dict[Any, str]):
    """`dtype.name` takes longer than a small product."""

    def __missing__(self, dtype: np.dtype[Any]) -> str:
        self[dtype] = dtype.name
        return dtype.name


class _Dtypes(dict[str, np.dtype[Any]]):
    def __missing__(self, name: str) -> NoReturn:
        raise TypeError(f"only PyTorch's tensors can have the type {name}")


_names = _Names()
_DTYPES = _Dtypes((name, np.dtype(name)) for name in NATIVE)


class Place:
    """NumPy. Its arrays lie in host memory even if the work runs on a card, which copies them."""

    def __init__(self, card: int) -> None:
        self.card = card

    def on(self, card: int) -> Place:
        """The same framework on another device."""
        return numpy_place(card)

    def stream(self) -> int:
        return 0

    def context(self) -> _core.Handle:
        return _contexts.context(self.card)

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def dtype_name(self, x: Array) -> str:
        return _names[x.dtype]

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, _DTYPES[dtype])

    def from_host(self, x: np.ndarray[Any, Any]) -> Array:
        return x

    def export(self, x: Array) -> _core.View:
        """What the extension takes for exactly this memory."""
        return x

    def view(self, x: Array, dtype: str) -> _core.View:
        """The same for an input, which is copied only if its type or alignment requires it."""
        wanted = _DTYPES[dtype]
        if x.dtype == wanted and x.flags.aligned and (wanted.kind != "c" or _in_items(x)):
            return x
        return x.astype(wanted)

    def packed(self, x: Array, dtype: str) -> _core.View:
        """The same without gaps."""
        wanted = _DTYPES[dtype]
        return x if x.dtype == wanted and x.flags.carray else np.require(x, wanted, ["C", "A"])

    def output(self, x: Array) -> _core.View:
        """The same for an array of the user's that is to be overwritten."""
        return self.export(x)

    def map_plain(
        self,
        function: Callable[..., None],
        arguments: tuple[object, ...],
        x: Array,
        rows: int,
        dtype: str,
    ) -> Array | None:
        """Calls function(context, *arguments, x, y) for a new y with `rows` rows, and gives y.

        It gives None unless x is a vector or matrix of this place and type. Most are, and this way
        costs them half as much as the general one, `_operands.apply`.
        """
        if type(x) is not np.ndarray or x.dtype is not _DTYPES.get(dtype) or not 0 < x.ndim < 3:
            return None
        if not x.flags.aligned or (is_complex(dtype) and not _in_items(x)):
            return None
        y = np.empty(rows if x.ndim == 1 else (rows, x.shape[1]), x.dtype)
        function(_contexts.context(self.card), *arguments, x, y)
        return y


def _in_items(x: Array) -> bool:
    """A complex array is aligned with strides of half an item, which the library cannot take."""
    return not any(stride % x.itemsize for stride in x.strides)


class CuPyPlace(Place):
    """CuPy on one card."""

    def __init__(self, card: int) -> None:
        super().__init__(card)
        self._cupy = sys.modules["cupy"]
        self._current_card = self._cupy.cuda.runtime.getDevice
        self._current_stream = self._cupy.cuda.get_current_stream

    def _here(self, function: Callable[..., Array], *arguments: object) -> Array:
        if self._current_card() == self.card:
            return function(*arguments)
        with self._cupy.cuda.Device(self.card):
            return function(*arguments)

    def on(self, card: int) -> Place:
        return numpy_place(HOST) if card == HOST else cupy_place(card)

    def stream(self) -> int:
        stream: int = self._current_stream(self.card).ptr
        return stream

    def context(self) -> _core.Handle:
        return _contexts.context(self.card, self.stream())

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return self._here(self._cupy.ndarray, shape, _DTYPES[dtype])

    def from_host(self, x: np.ndarray[Any, Any]) -> Array:
        return self._here(self._cupy.asarray, x)

    def export(self, x: Array) -> _core.View:
        return x.__dlpack__(stream=-1)

    def view(self, x: Array, dtype: str) -> _core.View:
        return self.export(x if _names[x.dtype] == dtype else self._here(x.astype, dtype))

    def packed(self, x: Array, dtype: str) -> _core.View:
        return self.export(self._here(self._cupy.ascontiguousarray, x, dtype))

    def map_plain(
        self,
        function: Callable[..., None],
        arguments: tuple[object, ...],
        x: Array,
        rows: int,
        dtype: str,
    ) -> Array | None:
        if type(x) is not self._cupy.ndarray or _names[x.dtype] != dtype or not 0 < x.ndim < 3:
            return None
        if not x.data.device_id == self._current_card() == self.card:
            return None
        y = self._cupy.ndarray((rows, *x.shape[1:]), x.dtype)
        function(self.context(), *arguments, x.__dlpack__(stream=-1), y.__dlpack__(stream=-1))
        return y


numpy_place = cache(Place)
cupy_place = cache(CuPyPlace)
host = numpy_place(HOST)

_finders: dict[type, Callable[[Array], Place]] = {}


def _finder_for(x: object) -> Callable[[Array], Place] | None:
    """An object can belong only to a framework that has been imported."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(x, torch.Tensor):
        from ._torch_place import place_of_tensor

        return place_of_tensor
    if cupy and isinstance(x, cupy.ndarray):
        return lambda array: cupy_place(array.data.device_id)
    return None


def _adopt(x: Any) -> Array:
    """Shares the memory of any other array with a framework that we know."""
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
        if hasattr(x, "tocoo") or hasattr(x, "to_scipy"):
            raise TypeError("a dense array is needed here, not a sparse one")
        return np.asarray(x)
    if x.__dlpack_device__()[0] not in (2, 13):  # CUDA's device memory and managed memory
        return np.from_dlpack(x)
    return (sys.modules.get("torch") or __import__("cupy")).from_dlpack(x)


def locate(x: object) -> tuple[Array, Place]:
    """x as an array of a framework that we know, and where it lies."""
    if type(x) is np.ndarray:
        return x, host
    finder = _finders.get(type(x))
    if finder is None:
        finder = _finder_for(x)
        if finder is None:
            return locate(_adopt(x))
        _finders[type(x)] = finder
    return x, finder(x)


def like(result: Array, operand: Any) -> Array:
    """Hands a result to the framework of an operand that had to be adopted, if it names one."""
    if isinstance(operand, np.ndarray | np.generic) or not hasattr(operand, "__array_namespace__"):
        return result
    return operand.__array_namespace__().from_dlpack(result)


def joint(first: Place, second: Place) -> Place:
    """Where work on operands from two places runs: on a card if either lies on one."""
    if second.card == HOST or first is second:
        return first
    if first.card not in (HOST, second.card):
        raise ValueError(
            f"the operands lie on two devices, cuda:{first.card} and cuda:{second.card}"
        )
    if first.card != HOST and first.stream() != second.stream():
        _core.context_wait(first.context())
    return second


def chosen(place: Place, device: Device) -> Place:
    """`place`, moved to the device that the user has named."""
    if device is None:
        return place
    name = f"cuda:{device.id}" if hasattr(device, "id") else str(device)
    match = re.fullmatch(r"cpu|cuda(?::(\d+))?", name)
    if not match:
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if name == "cpu":
        return place.on(HOST)
    return place.on(int(match[1]) if match[1] else max(place.card, 0))


def device_name(place: Place) -> str:
    return "cpu" if place.card == HOST else f"cuda:{place.card}"


def cuda_available() -> bool:
    """Whether this installation has the CUDA back end, and this machine a card for it."""
    try:
        numpy_place(0).context()
    except DeviceError:
        return False
    return True


def memory_usage(device: Device = "cpu") -> MemoryUsage:
    """What this thread's calls have allocated on a device since the last `configure` or `trim`."""
    return _contexts.usage(chosen(host, device).card)


def host_integers(x: Array, what: str) -> np.ndarray[Any, Any]:
    """A vector of integers from any framework, as int64 in host memory."""
    array = np.asarray(x if isinstance(x, np.ndarray) or not hasattr(x, "tolist") else x.tolist())
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{what} must be a vector of integers")
    return np.ascontiguousarray(array, np.int64)

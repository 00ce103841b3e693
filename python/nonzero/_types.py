"""Scalar types, known by NumPy's names in every framework, and their promotion."""

from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""An array of NumPy, PyTorch or CuPy, or anything with a buffer or `__dlpack__`."""

Matrix: TypeAlias = Any
"""A Sparse, a sparse matrix of SciPy, CuPy or PyTorch, `(values, (rows, cols))` with a shape,
`(values, indices, indptr)` with a shape, `(values, pattern)`, or a dense array."""

Device: TypeAlias = Any
"""None for where the operands lie, "cpu", "cuda", "cuda:1", or a device of PyTorch or CuPy."""

Shape: TypeAlias = tuple[int, int]
Trans: TypeAlias = Literal["N", "T", "H"]
Format: TypeAlias = Literal["csr", "csc", "coo", "bsr", "bsc"]
Method: TypeAlias = Literal["auto", "cholesky", "ldlt", "lu", "lstsq"]
Ordering: TypeAlias = Literal["auto", "nd", "amd", "colamd", "natural"]
Symmetry: TypeAlias = Literal["general", "symmetric", "hermitian"]
Triangle: TypeAlias = Literal["both", "lower", "upper"]

_STORED = ("float64", "float32", "complex128", "complex64", "float16", "bfloat16")
NATIVE = (*_STORED[:-1], "int64", "int32", "bool")  # what NumPy hands to the library
_REAL_PART = {"complex128": "float64", "complex64": "float32"}


def name_of(dtype: Any) -> str:
    """The name of a dtype of NumPy or PyTorch."""
    text = str(dtype).removeprefix("torch.")
    return text if text == "bfloat16" or "torch." in str(dtype) else np.dtype(dtype).name


def is_complex(name: str) -> bool:
    return name in _REAL_PART


@cache
def promote(first: str, *others: str) -> str:
    """NumPy's common type, but float64 for integers. NumPy lacks bfloat16, which float32 holds."""
    names = {first, *others}
    if names == {"bfloat16"}:
        return first
    try:
        common = np.result_type(*("float32" if name == "bfloat16" else name for name in names))
    except TypeError:
        common = np.dtype(object)
    if common.kind in "biu":
        return "float64"
    if common.name not in _STORED:
        raise TypeError(f"nonzero cannot compute with {' and '.join(sorted(names))}")
    return common.name


@cache
def solver_type(*names: str) -> str:
    """Solvers and dense arithmetic take no 16-bit type."""
    return promote(promote(*names), "float32")


def _is_complex_number(scalar: Any) -> bool:
    """It may be an array without dimensions, of any framework."""
    if isinstance(scalar, (float, int, np.floating)):
        return False
    return isinstance(scalar, complex) or "complex" in str(getattr(scalar, "dtype", ""))


def with_scalars(name: str, *scalars: complex) -> str:
    """Like a Python number in NumPy, a coefficient can make a type complex but not wider."""
    for scalar in scalars:
        if _is_complex_number(scalar):
            return promote(name, "complex64")
    return name


def _split(matrix: str, common: str) -> tuple[str, str]:
    return common if is_complex(matrix) else _REAL_PART.get(common, common), common


@cache
def product_types(matrix: str, dense: str) -> tuple[str, str]:
    """The types that the matrix and the dense arrays need. A real matrix stays real."""
    return _split(matrix, promote(matrix, dense))


@cache
def solver_types(matrix: str, dense: str) -> tuple[str, str]:
    """The same for a solve."""
    return _split(matrix, solver_type(matrix, dense))


def require_fit(source: str, target: str) -> None:
    """Precision may be lost in an assignment, but not imaginary parts."""
    if is_complex(promote(source)) and not is_complex(target):
        raise TypeError(f"{source} values cannot be stored as {target}")


def check_no_gradient(x: Any) -> None:
    if hasattr(x, "grad_fn"):
        from ._torch_place import refuse_gradient

        refuse_gradient(x)


def number(scalar: Any) -> complex:
    """A coefficient as Python's own float or complex."""
    check_no_gradient(scalar)
    return complex(scalar) if _is_complex_number(scalar) else float(scalar)

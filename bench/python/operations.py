#!/usr/bin/env python3
"""Times operations on the CPU beside SciPy's, in each format and type, from Python.

`kept_us` is a call on a Sparse, and `once_us` one on SciPy's own matrix, which includes checking
its indices. SciPy's product is charged for sorting its columns, as ours always are.
"""

import argparse
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve_triangular
from timing import microseconds, print_mean, print_row, read_matrix

import nonzero as nz

Call = Callable[[], object]
FORMS = [
    ("csr", "float64", "int32"),
    ("csr", "float32", "int32"),
    ("csr", "complex128", "int32"),
    ("csr", "float64", "int64"),
    ("csc", "float64", "int32"),
    ("csc", "complex64", "int64"),
    ("coo", "float64", "int32"),
    ("bsr", "float64", "int32"),
    ("bsr", "complex128", "int32"),
]
MOST_TERMS = 1e8  # of a sparse product
WIDTH = 8


class Row(NamedTuple):
    operation: str
    scipy: Call
    kept: Call
    once: Call | None = None


def in_form(a: Any, format: str, dtype: str, index: str) -> Any:
    """Blocks are 3 by 3 where that divides the matrix, and otherwise 2 by 2."""
    if format == "bsr":
        side = 2 if a.shape[0] % 3 else 3
        rows = a.shape[0] // side * side
        a = a[:rows, :rows].tobsr((side, side))
        a.sort_indices()
    a = a.asformat(format).astype(dtype)
    if format == "coo":
        a.coords = tuple(x.astype(index) for x in a.coords)
    else:
        a.indptr, a.indices = a.indptr.astype(index), a.indices.astype(index)
    return a


def products(name: str, a: Any, s: nz.Sparse, x: Any) -> Iterator[Row]:
    t = a.T
    yield Row(name, lambda: a @ x, lambda: s @ x, lambda: nz.matmul(a, x))
    yield Row(f"{name}_transposed", lambda: t @ x, lambda: s.rmatvec(x), lambda: nz.matmul(t, x))


def sums(name: str, a: Any, s: nz.Sparse, b: Any) -> Row:
    kept = nz.Sparse(b)
    return Row(name, lambda: a + b, lambda: s + kept, lambda: nz.add(a, b))


def rows(given: Any, form: tuple[str, str, str]) -> Iterator[Row]:
    a = in_form(given, *form)
    s, n = nz.Sparse(a), a.shape[0]
    dense = np.random.default_rng(0).random((n, WIDTH)).astype(a.dtype)
    x, left = dense[:, 0].copy(), dense.T.copy()
    yield from products("spmv", a, s, x)
    yield from products(f"spmm_{WIDTH}", a, s, dense)
    yield from products(f"spmm_{WIDTH}_columns", a, s, left.T)
    yield Row("dense_times_sparse", lambda: left @ a, lambda: left @ s, lambda: nz.matmul(left, a))

    shift = a.blocksize[0] if form[0] == "bsr" else 1
    yield sums("sum", a, s, in_form(given[np.roll(np.arange(given.shape[0]), -shift)], *form))
    yield sums("sum_alike", a, s, a.copy())
    if np.diff(given.indptr)[given.indices].sum() < MOST_TERMS:
        yield Row("spgemm", lambda: (a @ a).sort_indices(), lambda: s @ s, lambda: nz.matmul(a, a))

    lower = in_form(1e-6 * sp.tril(given, -1, "csr") + sp.eye_array(given.shape[0]), *form)
    kept = nz.Sparse(lower)
    if form[0] in ("csr", "csc") and form[2] == "int32":
        yield Row(
            "trsv",
            lambda: spsolve_triangular(lower, x),
            lambda: nz.solve_triangular(kept, x),
            lambda: nz.solve_triangular(lower, x),
        )
    other: Any = "csc" if form[0] == "csr" else "csr"
    yield Row("convert", lambda: a.asformat(other), lambda: s.convert(other))


def timed(call: Call | None, budget: float) -> float:
    if not call:
        return math.nan
    call()  # makes the plans
    return microseconds(call, budget=budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", default=".", help='a regular expression for "operation:form"')
    parser.add_argument("--budget", type=float, default=0.01, help="seconds for each figure")
    arguments = parser.parse_args()
    print_row("matrix", "operation", "form", "scipy_us", "kept_us", "once_us", "kept", "once")
    ratios = defaultdict(list)
    for path in arguments.files:
        given = read_matrix(path)
        for form in FORMS:
            name = "_".join(form)
            for row in rows(given, form):
                if not re.search(arguments.only, f"{row.operation}:{name}"):
                    continue
                peer, kept, once = (timed(call, arguments.budget) for call in row[1:])
                ratios[f"{row.operation}, kept"].append(peer / kept)
                ratios[f"{row.operation}, once"].append(peer / once)
                print_row(
                    path.stem, row.operation, name, peer, kept, once, peer / kept, peer / once
                )
    for name, found in ratios.items():
        print_mean(name, found)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times nonzero.matmul on other libraries' matrices beside their `A @ x`, on the CPU.

It takes workloads or Matrix Market files. The formats are SciPy's, and `tensor` is PyTorch's CSR.
Cells are the peer's microseconds, and how many times as fast we are. Neither keeps anything.
"""

import argparse
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timing import microseconds, print_mean, print_row, read_matrix

import nonzero as nz

FORMATS = ("csr", "csc", "coo", "tensor")


def operands(a: Any, x: Any, format: str) -> tuple[Any, Any]:
    if format != "tensor":
        return a.asformat(format), x
    start, col = (torch.from_numpy(indices).long() for indices in (a.indptr, a.indices))
    with warnings.catch_warnings(action="ignore"):
        matrix = torch.sparse_csr_tensor(start, col, torch.from_numpy(a.data), a.shape)
    return matrix, torch.from_numpy(x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--columns", type=int, nargs="+", default=[1, 8])
    arguments = parser.parse_args()
    print_row("matrix", "columns", *(f"{name}_us\tratio" for name in FORMATS))
    ratios = defaultdict(list)
    for path in arguments.files:
        given = 1.0 * read_matrix(path)
        tolerance = 1e-10 * abs(given.data).max()
        for columns in arguments.columns:
            dense = np.random.default_rng(0).standard_normal((given.shape[1], columns))
            dense = (dense[:, 0] if columns == 1 else dense).astype(given.dtype)
            cells: list[float] = []
            for format in FORMATS:
                a, x = operands(given, dense, format)
                np.testing.assert_allclose(nz.matmul(a, x), a @ x, atol=tolerance)
                ours = microseconds(partial(nz.matmul, a, x))
                theirs = microseconds(partial(a.__matmul__, x))
                ratios[format, columns].append(theirs / ours)
                cells += theirs, theirs / ours
            print_row(path.name.split(".")[0], columns, *cells)
    for (name, columns), found in ratios.items():
        print_mean(f"{name}, {columns} columns", found)


if __name__ == "__main__":
    main()

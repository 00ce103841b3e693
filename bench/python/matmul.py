#!/usr/bin/env python3
"""Times nonzero.matmul on SciPy's own matrices beside `A @ x`, on workloads or Matrix Market files.

Cells are SciPy's microseconds, and how many times as fast we are. Neither keeps anything.
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from timing import microseconds, print_mean, print_row, read_matrix

import nonzero as nz

FORMATS = ("csr", "csc", "coo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--columns", type=int, nargs="+", default=[1, 8])
    arguments = parser.parse_args()
    print_row("matrix", "columns", *(f"{name}_us\tratio" for name in FORMATS))
    ratios = defaultdict(list)
    for path in arguments.files:
        matrices = [(1.0 * read_matrix(path)).asformat(name) for name in FORMATS]
        for columns in arguments.columns:
            x = np.random.default_rng(0).standard_normal((matrices[0].shape[1], columns))
            x = (x[:, 0] if columns == 1 else x).astype(matrices[0].dtype)
            cells: list[float] = []
            for a in matrices:
                np.testing.assert_allclose(nz.matmul(a, x), a @ x, atol=1e-10 * abs(a.data).max())
                ours = microseconds(partial(nz.matmul, a, x))
                theirs = microseconds(partial(a.__matmul__, x))
                ratios[a.format, columns].append(theirs / ours)
                cells += theirs, theirs / ours
            print_row(path.name.split(".")[0], columns, *cells)
    for (name, columns), found in ratios.items():
        print_mean(f"{name}, {columns} columns", found)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times SciPy's products on .csr workloads, for the rows of bench_ops_cpu that it can do."""

import argparse
import statistics
import timeit
from pathlib import Path

import numpy as np
import scipy.sparse as sp

ROWS = [
    ("spmv", "f64", ()),
    ("spmv", "f32", ()),
    ("spmv_transposed", "f64", ()),
    ("spmm_8", "f64", (8,)),
    ("spmm_128", "f32", (128,)),
]


def read(path: Path) -> sp.csr_array:
    with path.open("rb") as file:
        rows, cols, nnz, _ = np.fromfile(file, "<i8", 4)
        start, col = np.fromfile(file, "<i4", rows + 1), np.fromfile(file, "<i4", nnz)
        return sp.csr_array((np.fromfile(file, "<f8", nnz), col, start), shape=(rows, cols))


def microseconds(a: sp.csr_array, b: np.ndarray) -> float:
    timer = timeit.Timer(lambda: a @ b)
    calls = 1 + int(2e-3 / timer.timeit(1))
    return 1e6 * statistics.median(timer.repeat(5, calls)) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    rng = np.random.default_rng(0)
    print("matrix\toperation\ttype\tscipy_us")
    for path in parser.parse_args().files:
        matrix = read(path)
        for operation, name, width in ROWS:
            a = matrix.astype(np.float64 if name == "f64" else np.float32)
            a = a.T if operation == "spmv_transposed" else a
            b = rng.random((a.shape[1], *width), dtype=a.dtype)
            print(f"{path.stem}\t{operation}\t{name}\t{microseconds(a, b):.1f}", flush=True)


if __name__ == "__main__":
    main()

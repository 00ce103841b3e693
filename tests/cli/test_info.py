"""nz info and its picture."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.sparse as sp
from support import nz, save


def drawn_cells(path):
    cells = set()
    for stroke in ElementTree.parse(path).iterfind(".//{*}path"):
        row = col = 0
        for across, down, length in re.findall(r"m(-?\d+) (\d+)h(\d+)", stroke.get("d")):
            row, first = row + int(down), col + int(across)
            col = first + int(length)
            cells |= {(row, j) for j in range(first, col)}
    return cells


@pytest.mark.parametrize(
    ("rows", "symmetry", "symmetric_pattern"),
    [
        ([[1, 2], [2, 0]], "symmetric", True),
        ([[1j, 2j], [2j, 0]], "symmetric", True),
        ([[1, 2j], [-2j, 0]], "hermitian", True),
        ([[0, 2], [-2, 0]], "skew-symmetric", True),
        ([[1, 2], [3, 0]], "general", True),
        ([[1, 2], [0, 1]], "general", False),
        ([[1, 0]], "general", False),
    ],
)
def test_symmetry_comes_from_the_values(rows, symmetry, symmetric_pattern):
    file = save("a.mtx", sp.coo_array(np.array(rows)))
    report = nz("info", file, "--json").json
    assert (report["symmetry"], report["symmetric_pattern"]) == (symmetry, symmetric_pattern)
    assert symmetry in nz("info", file).out


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1, 1e200])
def test_the_norm_neither_overflows_nor_vanishes(scale):
    report = nz("info", save("a.mtx", scale * np.array([[3.0, 4.0]])), "--json").json
    assert report["frobenius_norm"] == pytest.approx(5 * scale, rel=1e-12, abs=0)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (37, 90), (160, 3)])
def test_a_small_pattern_is_drawn_entry_by_entry(rng, shape):
    a = sp.coo_array(rng.random(shape) < 0.7, dtype=float)
    assert nz("info", save("a.mtx", a), "--spy", "a.svg").code == 0
    assert drawn_cells("a.svg") == set(zip(a.row, a.col, strict=True))


def test_the_picture_of_a_large_pattern_stays_small(rng):
    size, count = 2_000_000, 100_000
    places = rng.integers(size, size=(2, count))
    a = sp.coo_array((np.ones(count), places), shape=(size, size))
    assert nz("info", save("a.mtx", a), "--spy", "a.svg").code == 0
    assert drawn_cells("a.svg") == set(zip(*(places // (size // 160)), strict=True))
    assert Path("a.svg").stat().st_size < 200_000

"""Matrices that others published, with default options, on the device in NZ_TEST_DEVICE.

They are not part of the project: these tests are skipped unless ../shared or NZ_SHARED has them.
"""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse.linalg
from support import (
    SHARED,
    backward_error,
    load,
    random_like,
    relative_error,
    save,
    shared_table,
    solve,
)

INDEX = shared_table("matrices/index.tsv")
EPSILON = np.finfo(float).eps
LARGEST_DENSE = 3500


def each(wanted):
    rows = [row for row in INDEX if wanted(row)]
    return pytest.mark.parametrize("row", rows, ids=[row["name"] for row in rows])


def square(status):
    return each(lambda row: row["class"] != "rectangular" and row["status"] == status)


def path_of(row):
    return SHARED / "matrices" / f"{row['name']}.mtx.gz"


def matrix_of(row):
    return load(path_of(row)).astype(complex if row["field"] == "complex" else float)


def solve_for(row, b):
    return solve(path_of(row), save("b.mtx", b), "-o", "x.mtx")


def consistent_system(row, rng):
    a = matrix_of(row)
    x = random_like(rng, (a.shape[1], 1), row["field"] == "complex")
    return a, x, a @ x


@square("regular")
def test_regular_matrices_are_solved(row, rng):
    a, exact, b = consistent_system(row, rng)
    result = solve_for(row, b)
    assert result.code == 0, result.err
    x = load("x.mtx")
    assert max(backward_error(a, x, b), result.json["backward_error"]) <= 1e-14
    superlu = scipy.sparse.linalg.splu(a.tocsc())
    assert relative_error(x, exact) <= 100 * max(relative_error(superlu.solve(b), exact), EPSILON)
    if row["class"] in ("spd", "hpd"):
        assert (result.json["method"], result.json["inertia"]) == ("cholesky", [a.shape[0], 0, 0])


@each(
    lambda row: (
        "indefinite" in row["class"]
        and row["status"] == "regular"
        and int(row["rows"]) <= LARGEST_DENSE
    )
)
def test_inertia_matches_the_eigenvalues(row):
    eigenvalues = np.linalg.eigvalsh(matrix_of(row).toarray())
    doubt = 100 * EPSILON * abs(eigenvalues).max()
    positive, negative, zero = solve(path_of(row)).json["inertia"]
    assert positive >= (eigenvalues > doubt).sum()
    assert negative >= (eigenvalues < -doubt).sum()
    assert (positive + negative, zero) == (eigenvalues.size, 0)


@square("near_singular")
def test_nearly_singular_matrices_get_a_small_backward_error(row, rng):
    a, _, b = consistent_system(row, rng)
    result = solve_for(row, b)
    assert result.code in (0, 3), result.err
    assert backward_error(a, load("x.mtx"), b) <= 1e-14


@square("singular")
def test_singular_matrices_are_no_plain_success(row, rng):
    assert solve_for(row, rng.normal(size=(int(row["rows"]), 1))).code in (1, 3)


def minimum_norm_solution(a, b):
    """By gelsd; a very wide matrix, which would take it minutes, by the pseudo-inverse of A A^T."""
    cutoff = max(a.shape) * EPSILON
    if a.shape[1] <= LARGEST_DENSE:
        return scipy.linalg.lstsq(a.toarray(), b, cond=cutoff, lapack_driver="gelsd")[0]
    return a.T @ (np.linalg.pinv((a @ a.T).toarray(), cutoff, hermitian=True) @ b)


@each(lambda row: row["class"] == "rectangular")
def test_rectangular_matrices_match_lapack(row, rng):
    a, _, consistent = consistent_system(row, rng)
    b = np.hstack([consistent, rng.normal(size=consistent.shape)])
    result = solve_for(row, b)
    assert result.code == 0, result.err
    for x, expected in zip(load("x.mtx").T, minimum_norm_solution(a, b).T, strict=True):
        assert relative_error(x, expected) <= 1e-8

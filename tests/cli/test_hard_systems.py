"""Systems at the edge of symmetry, of rank and of the floating-point range."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from support import backward_error, laplacian, load, relative_error, save, solve


def solve_for(a, b, *options):
    return solve(save("a.mtx", a), save("b.mtx", b), "-o", "x.mtx", *options)


@pytest.mark.parametrize("seed", range(12))
def test_symmetry_up_to_rounding_with_a_zero_diagonal(seed):
    rng, n = np.random.default_rng(seed), 30
    upper = np.triu(rng.choice([0, 0, 0, 0, 0, 0, 0.5, 1, -1, 2], (n, n)), 1)
    noise = (upper + upper.T == 0) * rng.uniform(-1e-17, 1e-17, (n, n))
    a = (upper + upper.T) * (1 + rng.integers(-1, 2, (n, n)) * 2.0**-52) + seed % 2 * noise
    b = np.ones((n, 1))
    result = solve_for(sp.coo_array(a), b)
    assert (result.code, result.json["method"]) == (0, "ldlt")
    assert backward_error(a, load("x.mtx"), b) <= 1e-14


@pytest.mark.parametrize("seed", range(4))
def test_ldlt_refuses_an_unsymmetric_matrix_that_needs_a_matching(seed):
    a = np.random.default_rng(seed).standard_normal((50, 50))
    assert solve_for(a, np.ones((50, 1)), "--method", "ldlt").json["status"] == "not_symmetric"


@pytest.mark.parametrize("seed", range(4))
def test_a_random_walk_is_singular(seed):
    rng, side = np.random.default_rng(seed), 70
    step, same = sp.diags([-1.0, 1.0], [0, 1], shape=(side - 1, side)), sp.identity(side)
    gradient = sp.vstack([sp.kron(step, same), sp.kron(same, step)])
    graph = gradient.T @ sp.diags(10 ** rng.uniform(0, 8, gradient.shape[0])) @ gradient
    walk = sp.diags(1 / graph.diagonal()) @ graph
    result = solve_for(walk, rng.standard_normal((side * side, 1)))
    assert result.json["status"] in ("singular", "near_singular")


@pytest.mark.parametrize("shape", [(60, 20), (20, 60)])
@pytest.mark.parametrize(
    ("precision", "small", "tolerance"), [("single", 1e-4, 2e-2), ("double", 1e-12, 5e-3)]
)
def test_least_squares_sees_one_small_singular_value(shape, precision, small, tolerance):
    rng = np.random.default_rng(1)
    u, _, vh = np.linalg.svd(rng.standard_normal(shape), full_matrices=False)
    a, b = u * np.r_[np.ones(19), small] @ vh, rng.standard_normal((shape[0], 1))
    assert solve_for(a, b, "--precision", precision).code == 0
    assert relative_error(load("x.mtx"), scipy.linalg.lstsq(a, b)[0]) <= tolerance


@pytest.mark.parametrize(
    ("a_unit", "b_unit"), [(1e-300, 1e-300), (1e300, 1e300), (1, 1e305), (1e150, 1e-150)]
)
def test_least_squares_in_any_units(a_unit, b_unit):
    rng = np.random.default_rng(2)
    a, b = rng.standard_normal((30, 10)), rng.standard_normal((30, 1))
    assert solve_for(a * a_unit, b * b_unit).code == 0
    assert relative_error(load("x.mtx") * (a_unit / b_unit), scipy.linalg.lstsq(a, b)[0]) <= 1e-13


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_least_squares_refuses_a_solution_out_of_range(unit):
    result = solve_for(np.full((3, 1), unit), np.full((3, 1), 1 / unit))
    assert (result.code, result.json["status"]) == (1, "inaccurate")


@pytest.mark.parametrize("unit", [1e-60, 1e60j])
def test_single_precision_refuses_a_column_out_of_its_range(unit):
    result = solve_for(np.identity(2), np.array([[1, unit], [1e-60, 0]]), "--precision", "single")
    assert result.code == 2
    assert "column 2 of B" in result.err


@pytest.mark.parametrize("side", [3, 5, 15])
@pytest.mark.parametrize("wind", [1e8, 1e10])
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_matching_may_not_spoil_the_condition(side, wind, sign):
    """On an odd grid it must take one weak diagonal entry, and scales half of the rows to suit."""
    upper = sp.triu(laplacian(side), 1)
    a, b = laplacian(side) + wind * (upper + sign * upper.T), np.ones((side * side, 1))
    assert solve_for(a, b).code == 0
    assert relative_error(load("x.mtx"), scipy.linalg.solve(a.toarray(), b)) <= 1e-14 * wind

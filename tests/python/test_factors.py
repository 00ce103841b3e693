"""What a factorization gives besides solves."""

import numpy as np
import pytest
from kits import op, random, regular

import nonzero as nz


@pytest.fixture(params=["cholesky", "ldlt", "lu"])
def a(request, rng):
    a = regular(rng, 8, "complex128")
    shift = {"cholesky": 0, "ldlt": np.diag([32, 0, 0] * 2 + [32, 0])}
    return a if request.param == "lu" else a + a.conj().T - shift[request.param]


def test_determinant(kit, a):
    np.testing.assert_allclose(kit.factorize(a).slogdet(), np.linalg.slogdet(a), atol=1e-12)
    np.testing.assert_allclose(kit.factorize(a.real).slogdet(), np.linalg.slogdet(a.real))


def test_a_singular_member_leaves_the_other_determinants(kit, a):
    values = kit.array(np.outer([1, 0, -1], a[a != 0]))
    f = nz.factorize((values, nz.Pattern(kit.sparse(a))), device=kit.device, check=False)
    with pytest.raises(nz.SingularError):
        f.slogdet()
    for found, expected in zip(f.slogdet(check=False), np.linalg.slogdet(a), strict=True):
        kit.check(found, [expected, np.nan, expected])


def test_condition(kit, a):
    for norm in (1, np.inf):
        assert 1 / 3 <= kit.factorize(a).condition(norm) / np.linalg.cond(a, norm).real <= 1 + 1e-10


def test_selected_inverse(kit, a):
    for trans in "NTH":
        kit.check(kit.factorize(a).selected_inverse(trans), op(np.linalg.inv(a), trans)[a != 0])


@pytest.mark.parametrize("equilibrated", [False, True])
def test_parts_multiply_to_the_matrix(kit, a, equilibrated):
    p = kit.factorize(a).parts(equilibrated=equilibrated)
    scaled = p.row_scale[:, None] * a * p.col_scale
    kit.check((p.L @ p.D @ p.U).toarray(), scaled[p.row_order][:, p.col_order])


def test_solves_with_one_triangle(kit, rng, a):
    f, b = kit.factorize(a), random(rng, 8, "complex128")
    lower = f.parts().L.to_scipy().toarray()
    kit.check(f.solve_factor("L", kit.array(b), "H"), np.linalg.solve(lower.conj().T, b))


def test_schur_complement(kit, rng, a):
    interface, b = [6, 1, 3], random(rng, 8, "complex128")
    schur = nz.Schur(kit.sparse(2 * a), interface, device=kit.device)
    schur.refactor(kit.array(a[a != 0]))
    complement = np.linalg.inv(np.linalg.inv(a)[np.ix_(interface, interface)])
    kit.check(schur.complement(), complement)
    x2 = np.linalg.solve(complement, kit.numpy(schur.condense(kit.array(b))))
    kit.check(schur.expand(kit.array(b), kit.array(x2)), np.linalg.solve(a, b))
    assert schur.stats.analyses == 1


def test_scales_that_suited_other_values_spoil_no_result(rng):
    """Tiny entries leave wide scales, under which later values can be ill-conditioned."""
    n = 4
    pattern = nz.Pattern(tuple(np.indices((n, n)).reshape(2, -1)), (n, n))
    sizes = rng.choice([0, 1e-9, 1, 1], (1500, n, n))
    matrices = rng.standard_normal(sizes.shape) * sizes
    matrices = matrices[np.linalg.cond(matrices) < 1e12]
    f = nz.analyze(pattern)
    for A in matrices:
        f.refactor(A.ravel())
        if np.linalg.cond(A) < 100:
            assert abs(f.slogdet().logabsdet - np.linalg.slogdet(A).logabsdet) < 1e-9
            inverse = np.linalg.inv(A).ravel()
            assert abs(f.selected_inverse() - inverse).max() < 1e-9 * abs(inverse).max()

    batch = nz.factorize((matrices.reshape(len(matrices), -1), pattern))
    errors = batch.slogdet().logabsdet - np.linalg.slogdet(matrices).logabsdet
    assert abs(errors[np.linalg.cond(matrices) < 100]).max() < 1e-9


@pytest.mark.parametrize(("members", "epsilons"), [(1, 1e3), (8, 1e5)])
def test_scales_of_earlier_values_cost_no_digits(members, epsilons):
    """R A R is refactored with new A and R, so the factor's scales descend from unrelated ones."""
    n, eps = 20, np.finfo(float).eps
    for seed in range(40):
        rng = np.random.default_rng(seed)
        stored = rng.random((n, n)) < 0.12
        stored |= stored.T | np.eye(n, dtype=bool)
        row, col = np.nonzero(stored)
        pattern, factor = nz.Pattern((row, col), shape=(n, n)), None
        for width in (40, 20, 40, 20):
            A = rng.uniform(-1, 1, (members, n, n)) * stored
            A = A + A.swapaxes(1, 2)
            A[:, range(n), range(n)] *= 10 ** np.minimum(rng.uniform(-9, 20, (members, n)), 0)
            R = 2.0 ** rng.integers(-width, width, (members, n))
            scales = R[:, row] * R[:, col]
            values = (scales * A[:, row, col]).squeeze()
            factor = factor or nz.factorize((values, pattern))
            factor.refactor(values)
            bound = epsilons * eps * np.linalg.cond(A)
            logarithm = factor.slogdet().logabsdet - 2 * np.log(R).sum(axis=1)
            assert (abs(logarithm - np.linalg.slogdet(A)[1]) <= bound).all()
            if members == 1:
                inverse = np.linalg.inv(A[0])
                error = scales * factor.selected_inverse() - inverse[row, col]
                assert abs(error).max() <= bound * np.linalg.norm(inverse, 2)

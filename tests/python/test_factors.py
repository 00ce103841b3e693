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

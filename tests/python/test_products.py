"""Products, sums and triangular solves, against dense NumPy."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from kits import DTYPES, M, op, random, regular, scattered
from scipy.sparse.linalg import cg

import nonzero as nz


@pytest.mark.parametrize("dtype", DTYPES)
def test_operators(kit, rng, dtype):
    a, b = scattered(rng, 6, 8, dtype), scattered(rng, 6, 8, dtype)
    s, t = kit.matrix(a), kit.matrix(b, "coo")
    for right, left in ((8, 6), ((8, 3), (3, 6)), ((2, 8, 3), (2, 3, 6))):
        x, y = random(rng, right, dtype), random(rng, left, dtype)
        kit.check(s @ kit.array(x), a @ x)
        kit.check(kit.array(y) @ s, y @ a)
    results = [s @ t.T, s.H @ t, s + t, s - kit.sparse(b), -s, 2j * s, s / 4]
    expected = [a @ b.T, a.conj().T @ b, a + b, a - b, -a, 2j * a, a / 4]
    for result, dense in zip(results, expected, strict=True):
        kit.check(result.toarray(), dense)
    kit.check(s.diagonal(), a.diagonal())


def test_scipy_matrices_may_stand_on_the_left():
    a, s = sp.csr_array(M), nz.Sparse(M)
    assert np.array_equal((a @ s).toarray(), M @ M)
    assert np.array_equal((a - s.T).toarray(), M - M.T)
    with pytest.raises(TypeError):
        s + M


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr"])
def test_products_with_scipy_matrices_as_they_are(rng, format):
    dense = scattered(rng, 6, 8, "float64")
    a, x = sp.csr_array(dense).asformat(format), random(rng, (8, 3), "float64")
    if format == "bsr":
        a = a.tobsr((3, 2))
        assert np.allclose(nz.matmul(a.T, x[:6]), dense.T @ x[:6])
    for right in (x, x[:, 0], x.astype("float32"), x * 1j, np.stack([x, x]), x.astype(">f8")):
        assert np.allclose(nz.matmul(a, right), dense @ right)
    assert nz.matmul(a, np.eye(8)[None]).shape == (1, 6, 8)
    assert np.allclose(nz.matmul(a.astype("int8"), x), dense.astype("int8") @ x)
    with pytest.raises(ValueError, match="factors are 6 by 8 and 7 by 3"):
        nz.matmul(a, x[1:])
    (a.col if format == "coo" else a.indices)[2] = 8
    with pytest.raises(ValueError, match="entry 2"):
        nz.matmul(a, x)


def test_large_csc_matrices_are_added_by_columns(rng):
    a, b = (sp.csc_array(scattered(rng, 200, 300, "float64")) for _ in range(2))
    assert min(a.nnz, b.nnz) > 8000
    total = nz.add(a, b, alpha=2, beta=1j)
    assert np.array_equal(total.values(), (2 * a + 1j * b).tocsr().data)
    assert np.array_equal(nz.add(a, b, out=total, beta=1j).toarray(), (a + 1j * b).toarray())
    with pytest.raises(ValueError, match="B is 200 by 299"):
        nz.add(a, b[:, 1:])


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_products_with_csr_tensors_as_they_are(rng, dtype):
    torch = pytest.importorskip("torch")
    dense = torch.from_numpy(scattered(rng, 6, 8, dtype))
    a, x = dense.to_sparse_csr(), torch.from_numpy(random(rng, (8, 3), dtype))
    lazy = x.conj(), (1j * x).conj().imag
    for right in (x, x[:, 0], *lazy, torch.stack([x, x]), x.to(torch.complex128)):
        product = nz.matmul(a, right)
        torch.testing.assert_close(product, dense.to(product.dtype) @ right.to(product.dtype))
    with pytest.raises(RuntimeError, match="lose a tensor's gradient"):
        nz.matmul(a, x.clone().requires_grad_())
    a.col_indices()[2] = 8
    with pytest.raises(ValueError, match="entry 2"):
        nz.matmul(a, x)


def test_a_sparse_owns_its_values(kit):
    values, indices = kit.array([1.0, 2]), kit.array([0, 1])
    s = nz.Sparse((values, (indices, indices)), (2, 2), device=kit.device)
    values[:], indices[:] = 0, 0
    kit.check(s.toarray(), np.diag([1.0, 2]))


def test_nothing_derived_outlives_the_values(kit):
    s, x = kit.matrix(M.astype("float32")), kit.array([1.0, 2])
    before, other = s.T, s.T
    kit.check(s @ x, [6.0, 8])
    other.set_values(kit.array(np.zeros(4)))
    kit.check(s.T @ x, [8.0, 7])
    s.set_values(2 * s.values())
    kit.check(s @ x, [12.0, 16])
    kit.check(s.T @ x, [16.0, 14])
    kit.check(before @ x, [8.0, 7])
    nz.add(s, s, out=s)
    kit.check(s @ x, [24.0, 32])


def test_the_general_product(kit, rng):
    a, b, c = (scattered(rng, 4, 4, "complex128") for _ in range(3))
    for (left, right), kinds in itertools.product(["NH", "TN", "HT"], ["sd", "ds", "ss"]):
        make = {"s": kit.matrix, "d": kit.array}
        operands = make[kinds[0]](a), make[kinds[1]](b), make["s" if kinds == "ss" else "d"](c)
        result = nz.matmul(*operands, alpha=2j, beta=3, trans_a=left, trans_b=right)
        expected = 2j * op(a, left) @ op(b, right) + 3 * c
        kit.check(result.toarray() if kinds == "ss" else result, expected)


def test_products_into_existing_results(kit):
    s, x, y = kit.matrix(M), kit.array([1.0, 2]), kit.array([np.nan, np.nan])
    assert nz.matmul(s, x, out=y) is y
    kit.check(nz.matmul(s, x, y, alpha=2, beta=-1, out=y), [6.0, 8])
    square = s @ s
    s.set_values(2 * s.values())
    kit.check(nz.matmul(s, s, out=square).toarray(), 4 * M @ M)
    with pytest.raises(nz.PatternError):
        nz.matmul(s, s, out=kit.matrix(np.eye(2)))


def test_patterns_do_not_depend_on_values(kit):
    total = (kit.matrix([[1.0, 2], [0, 3]]) + kit.matrix([[1.0, -2], [0, 1]])).to_scipy()
    assert (total.indptr.tolist(), total.data.tolist()) == ([0, 2, 3], [2, 0, 4])
    assert (
        nz.product_nnz(kit.matrix(np.ones((3, 1))), kit.matrix(np.ones((3, 1))), trans_b="T") == 9
    )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_sddmm(kit, rng, dtype):
    c, u, v = scattered(rng, 6, 8, dtype), random(rng, (6, 3), dtype), random(rng, (3, 8), dtype)
    factors = kit.array(u), kit.array(v)
    for format in ("csr", "csc"):
        s = kit.matrix(c, format)
        kit.check(nz.sddmm(s, *factors, alpha=2, beta=3).toarray(), (c != 0) * (2 * u @ v) + 3 * c)
        s.set_values(s.values() * np.nan)
        kit.check(nz.sddmm(s, *factors).toarray(), (c != 0) * (u @ v))


def test_sddmm_on_a_stored_triangle(rng):
    u, entries = random(rng, (3, 2)), ([1.0, 2, 3, 9], ([0, 1, 2, 0], [0, 0, 1, 2]))
    c = nz.Sparse(
        entries, (3, 3), symmetry="symmetric", triangle="lower", ignore_other_triangle=True
    )
    gram = nz.sddmm(c, u, u.T)
    assert np.allclose(gram.toarray(), (c.toarray() != 0) * (u @ u.T))
    assert gram.values()[3] == 9


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_triangular_solves(kit, rng, dtype):
    a, b = regular(rng, 6, dtype), random(rng, (6, 2), dtype)
    s = kit.matrix(a)
    for lower, trans, unit in itertools.product([True, False], "NTH", [False, True]):
        t = np.tril(a) if lower else np.triu(a)
        if unit:
            np.fill_diagonal(t, 1)
        x = nz.solve_triangular(s, kit.array(b), lower, trans, unit)
        kit.check(x, np.linalg.solve(op(t, trans), b))
    with pytest.raises(nz.SingularError):
        nz.solve_triangular(kit.sparse([[1.0, 0], [1, 0]]), kit.array([1.0, 1]))


def test_batches_of_values(kit, rng):
    s = kit.matrix(regular(rng, 4))
    scales, x = np.array([1.0, 2, 3]), random(rng, (3, 4, 2))
    dense = scales[:, None, None] * kit.numpy(s.toarray())
    batch = nz.Sparse((kit.array(scales)[:, None] * s.values(), s.pattern), device=kit.device)
    assert batch.batch == 3
    for operand in (x, x[0], x[0, :, 0]):
        kit.check(batch @ kit.array(operand), dense @ operand)
        kit.check(
            nz.solve_triangular(batch, kit.array(operand)), np.linalg.inv(np.tril(dense)) @ operand
        )
    kit.check(kit.array(x[0, :, 0]) @ batch, x[0, :, 0] @ dense)
    kit.check((batch @ s + batch.T).toarray(), dense @ dense[0] + dense.swapaxes(1, 2))
    sampled = nz.sddmm(s, kit.array(x), kit.array(x[0].T), beta=1)
    kit.check(sampled.toarray(), (dense != 0) * (x @ x[0].T) + dense[0])
    assert np.array_equal([member.toarray() for member in batch.to_scipy()], dense)


def test_batches_with_a_pattern_each(torch_kit, rng):
    kit, x = torch_kit, random(rng, (2, 4, 3))
    dense = np.stack([M.repeat(2, 0).repeat(2, 1) * np.eye(4), np.eye(4)[::-1]])
    for format in ("csr", "csc", "coo"):
        s = nz.Sparse(kit.array(dense).to_sparse(layout=getattr(kit.torch, f"sparse_{format}")))
        kit.check(s @ kit.array(x), dense @ x)
        kit.check((s @ s).to_torch(format).to_dense(), dense @ dense)


def test_exports(kit, rng):
    a = scattered(rng, 6, 4)
    s = kit.matrix(a, "coo")
    for format in ("csr", "csc", "coo", "bsr"):
        exported = (
            s.convert("bsr", (3, 2)).to_scipy(format) if format == "bsr" else s.to_scipy(format)
        )
        assert exported.format == format
        assert np.array_equal(exported.toarray(), a)
    for format in kit.formats if hasattr(kit, "torch") else ():
        kit.check(s.convert("bsr", (3, 2)).to_torch(format).to_dense(), a)
    for format in kit.formats if hasattr(kit, "cupy") else ():
        assert np.array_equal(s.to_cupy(format).get().toarray(), a)
    assert nz.Sparse.from_dense(kit.array(a), keep_zeros=True).nnz == a.size


def test_operands_may_lie_apart(kit):
    on_host, s = nz.Sparse(M), kit.matrix(M)
    kit.check(on_host @ kit.array([1.0, 2]), [6.0, 8])
    assert np.array_equal(s @ np.array([1.0, 2]), [6, 8])
    assert np.array_equal((s + on_host).to_scipy().toarray(), 2 * M)
    assert np.array_equal(nz.solve(s.to("cpu").T, [8, 7]), [1, 2])
    kit.check(nz.factorize(on_host).solve(kit.array([6.0, 8])), [1.0, 2])
    kit.check(nz.solve(kit.sparse(M), kit.array([6.0, 8]), device="cpu"), [1.0, 2])


def test_scipy_iterates_with_a_sparse():
    x, _ = cg(nz.Sparse(M + M.T), np.array([14.0, 15]), atol=1e-12)
    np.testing.assert_allclose(x, [1, 2])


def test_a_batch_of_one_stays_a_batch(kit):
    kit.check(nz.matmul(kit.sparse(M), kit.array(M[None])), (M @ M)[None])


def test_a_coefficient_may_be_an_array_without_dimensions(kit):
    y = nz.matmul(kit.sparse(M), kit.array([1.0, 2]), alpha=kit.array([1j])[0, ...])
    kit.check(y, [6j, 8j])


def test_the_gradient_of_a_coefficient_is_not_lost(torch_kit):
    alpha = torch_kit.torch.tensor(2.0, requires_grad=True)
    with pytest.raises(RuntimeError, match="gradient"):
        nz.matmul(torch_kit.sparse(M), torch_kit.array([1.0, 2]), alpha=alpha)


def test_a_sparse_is_not_taken_for_a_dense_array():
    with pytest.raises(TypeError, match="not a sparse one"):
        nz.matmul(nz.Sparse(M), M, nz.Sparse(M))


@pytest.mark.parametrize(("dtype", "divisor"), [("float64", 2.0**-1030), ("float16", 2.0**-17)])
def test_a_divisor_needs_no_reciprocal(dtype, divisor):
    assert np.array_equal((nz.Sparse(M * divisor, dtype=dtype) / divisor).toarray(), M)


@pytest.mark.parametrize("triangle", ["both", "lower"])
def test_a_complex_multiple_is_no_longer_hermitian(triangle):
    h = np.array([[1, 1j], [-1j, 2]])
    s = nz.Sparse(
        sp.csr_array(h if triangle == "both" else np.tril(h)),
        symmetry="hermitian",
        triangle=triangle,
    )
    np.testing.assert_allclose(nz.solve(1j * s, 1j * h @ [1, 2]), [1, 2])


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_a_real_matrix_keeps_an_infinite_part_from_the_other(format):
    a, x = sp.csr_array(M).asformat(format), np.array([np.inf, 1j])
    for matrix in (a, nz.Sparse(a)):
        assert np.array_equal(nz.matmul(matrix, x), [complex(np.inf, 1), complex(np.inf, 3)])

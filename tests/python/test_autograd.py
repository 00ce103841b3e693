"""nonzero.torch: results against dense PyTorch, and gradients against finite differences."""

import copy
import pickle

import numpy as np
import pytest
from kits import M, random, regular

import nonzero as nz

torch = pytest.importorskip("torch")
from torch.autograd import gradcheck, gradgradcheck  # noqa: E402

import nonzero.torch as nzt  # noqa: E402

# Unsorted and unsymmetric, with (0, 0) and (2, 1) given twice.
ROW, COL = [2, 0, 1, 3, 0, 2, 0, 3, 2, 1], [1, 0, 1, 3, 2, 2, 0, 0, 1, 3]
DIAGONAL = 4.0 * np.equal(ROW, COL)


@pytest.fixture
def kit(torch_kit):
    return torch_kit


@pytest.fixture
def pattern(kit):
    return nzt.Pattern((kit.array(ROW), kit.array(COL)), (4, 4))


def leaf(kit, x):
    return kit.array(x).requires_grad_()


def to_dense(values):
    cells = torch.tensor(ROW, device=values.device) * 4 + torch.tensor(COL, device=values.device)
    return (
        values.new_zeros(*values.shape[:-1], 16).index_add(-1, cells, values).unflatten(-1, (4, 4))
    )


def unit_upper(a):
    return a.triu(1) + torch.eye(4, device=a.device)


# Ours of (A, x), and the same of a dense A.
FUNCTIONS = {
    "matmul": (nzt.matmul, torch.matmul),
    "rmatmul": (lambda A, x: nzt.matmul(x.mT, A), lambda a, x: x.mT @ a),
    "solve": (nzt.solve, lambda a, b: a.inverse() @ b),
    "solve_T": (lambda A, b: nzt.solve(A, b, "T"), lambda a, b: a.mT.inverse() @ b),
    "solve_H": (lambda A, b: nzt.solve(A, b, "H"), lambda a, b: a.mH.inverse() @ b),
    "lower": (nzt.solve_triangular, lambda a, b: a.tril().inverse() @ b),
    "unit_upper_H": (
        lambda A, b: nzt.solve_triangular(A, b, False, "H", True),
        lambda a, b: unit_upper(a).mH.inverse() @ b,
    ),
}


def check_twice(function, *inputs):
    assert gradcheck(function, inputs, fast_mode=True)
    assert gradgradcheck(function, inputs, fast_mode=True)


def assert_close(ours, theirs):
    torch.testing.assert_close(ours.cpu(), theirs.cpu(), check_stride=False)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(kit, pattern, rng, name, dtype):
    ours, dense = FUNCTIONS[name]
    values, x = leaf(kit, random(rng, 10, dtype) + DIAGONAL), leaf(kit, random(rng, (4, 2), dtype))
    assert_close(ours((values, pattern), x), dense(to_dense(values.cpu()), x.cpu()))
    check_twice(lambda values, x: ours((values, pattern), x), values, x)


@pytest.mark.parametrize("name", ["matmul", "solve", "lower"])
@pytest.mark.parametrize(
    ("members", "shape"), [((), 4), ((), (3, 4, 2)), ((3,), 4), ((3,), (3, 4, 2))]
)
def test_vectors_and_batches(kit, pattern, rng, name, members, shape):
    ours, dense = FUNCTIONS[name]
    values = leaf(kit, random(rng, (*members, 10)) + DIAGONAL)
    x = leaf(kit, random(rng, shape, "complex128"))
    assert_close(ours((values, pattern), x), dense(to_dense(values.cpu()) + 0j, x.cpu()))
    check_twice(lambda values, x: ours((values, pattern), x), values, x)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("members", [(), (2,)])
def test_sddmm(kit, pattern, rng, dtype, members):
    shapes = 10, (*members, 4, 3), (3, 4)
    c, u, v = (leaf(kit, random(rng, shape, dtype)) for shape in shapes)
    assert_close(nzt.sddmm(pattern, u, v), (u @ v)[..., ROW, COL])
    assert_close(nzt.sddmm((c, pattern), u, v, 2, 3), 2 * (u @ v)[..., ROW, COL] + 3 * c)
    check_twice(lambda c, u, v: nzt.sddmm((c, pattern), u, v, 2, 3), c, u, v)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("members", [(), (2,)])
def test_logdet(kit, pattern, rng, dtype, members):
    values = leaf(kit, random(rng, (*members, 10), dtype) / 2 + DIAGONAL)
    assert_close(nzt.logdet((values, pattern)), torch.logdet(to_dense(values.cpu())))
    assert gradcheck(lambda values: nzt.logdet((values, pattern)), values)
    (gradient,) = torch.autograd.grad(
        nzt.logdet((values, pattern)).real.sum(), values, create_graph=True
    )
    with pytest.raises(NotImplementedError, match="only once"):
        gradient.real.sum().backward()


def test_logdet_of_a_determinant_that_is_not_positive(kit):
    assert nzt.logdet(kit.sparse(M[::-1])).isnan()
    assert nzt.logdet(kit.sparse([[1.0, 0], [1, 0]])) == -np.inf


def test_the_gradient_of_a_symmetric_matrix_has_both_triangles(kit, rng):
    values, b = leaf(kit, (M + M.T).ravel()), leaf(kit, [1.0, 2])
    solver = nzt.Solver(kit.sparse(M))
    assert gradcheck(lambda values, b: (solver(values, b), solver.logdet(values)), (values, b))


@pytest.mark.parametrize("format", ["coo", "csr", "csc", "bsr", "bsc"])
def test_sparse_tensors_get_gradients_on_their_own_pattern(kit, rng, format):
    a, x = regular(rng, 6, "complex128"), kit.array(random(rng, (6, 2), "complex128"))
    A, dense = kit.sparse(a, format).requires_grad_(), torch.tensor(a, requires_grad=True)
    stored = nz.Sparse((torch.ones_like(A.detach().values()), nz.Pattern(A))).toarray().cpu()
    for ours, theirs in (FUNCTIONS[name] for name in ("matmul", "rmatmul", "solve", "lower")):
        (gradient,) = torch.autograd.grad(ours(A, x).abs().sum(), A)
        (expected,) = torch.autograd.grad(theirs(dense, x.cpu()).abs().sum(), dense)
        assert gradient.layout == A.layout
        assert_close(gradient.cpu().to_dense(), expected * stored)


@pytest.mark.parametrize("format", ["coo", "csr", "csc"])
def test_sddmm_gives_a_sparse_tensor_that_others_can_use(kit, rng, format):
    c = regular(rng, 4)
    C, u, v = kit.sparse(c, format), leaf(kit, random(rng, (4, 2))), leaf(kit, random(rng, (2, 4)))
    result, dense = nzt.sddmm(C, u, v), (u @ v) * kit.array(c != 0)
    assert result.layout == C.layout
    assert_close(result.detach().to_dense(), dense.detach())
    check_twice(lambda u, v: nzt.matmul(nzt.sddmm(C, u, v), u), u, v)
    other = regular(rng, 4)[::-1]
    for gradient in (kit.array(other), kit.sparse(other, format), kit.sparse(other, "coo")):
        (ours,) = torch.autograd.grad(result, u, gradient, retain_graph=True)
        assert_close(ours, torch.autograd.grad(dense, u, kit.array(other), retain_graph=True)[0])


def test_uncoalesced_tensors_and_tuples(kit, rng):
    values, b = leaf(kit, random(rng, 10) + DIAGONAL), leaf(kit, random(rng, 4))
    indices = kit.array([ROW, COL])
    check_twice(lambda v, b: nzt.solve((v, tuple(indices)), b, shape=(4, 4)), values, b)
    assert gradcheck(lambda v: nzt.solve(torch.sparse_coo_tensor(indices, v, (4, 4)), b), values)


def test_second_derivatives_through_sparse_tensors(kit, rng):
    model, b = kit.sparse(regular(rng, 4)), kit.array(random(rng, 4))
    values = model.values().clone().requires_grad_()

    def solve(values):
        offsets, col = model.crow_indices(), model.col_indices()
        return nzt.solve(torch.sparse_csr_tensor(offsets, col, values, (4, 4)), b)

    check_twice(solve, values)


def test_a_batched_tensor_has_a_pattern_for_each_member(kit, rng):
    dense = kit.array(np.stack([np.diag([1.0, 2, 3]), np.eye(3)[::-1]]))
    A, x = dense.to_sparse_csr().requires_grad_(), leaf(kit, random(rng, (2, 3, 2)))
    y = nzt.matmul(A, x)
    assert_close(y, dense @ x)
    (gradient,) = torch.autograd.grad(y, A, x.detach())
    assert_close(gradient.to_dense(), (x @ x.mT) * (dense != 0))


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_a_batched_tensor_is_solved_if_its_patterns_agree(kit, layout):
    dense, b = leaf(kit, [M, 2 * M.T]), kit.array([6.0, 8])
    A = dense.detach().to_sparse(layout=layout).requires_grad_()
    x, expected = nzt.solve(A, b), dense.inverse() @ b
    assert_close(x, expected)
    assert_close(nz.solve(A.detach(), b), expected)
    assert_close(nzt.solve_triangular(A, b), dense.tril().inverse() @ b)
    (ours,), (theirs,) = torch.autograd.grad(x.sum(), A), torch.autograd.grad(expected.sum(), dense)
    assert_close(ours.to_dense(), theirs)
    with pytest.raises(ValueError, match="one pattern"):
        nzt.solve(kit.array([np.eye(2), np.eye(2)[::-1]]).to_sparse(layout=layout), b)


def test_indices_that_change_in_place_are_noticed(kit):
    col, x = kit.array([0, 1]), kit.array([1.0, 2])
    A = torch.sparse_csr_tensor(kit.array([0, 1, 2]), col, kit.array([1.0, 1]), (2, 2))
    kit.check(nzt.matmul(A, x), [1.0, 2])
    col.data[:] = kit.array([1, 0])
    kit.check(nzt.matmul(A, x), [2.0, 1])


def test_gradient_conjugation(kit):
    values, b = leaf(kit, [1j, 1, 2]), leaf(kit, [1 + 1j, 2])
    x = nzt.solve((values, (kit.array([0, 0, 1]), kit.array([0, 1, 1]))), b, shape=(2, 2))
    x[0].real.backward()
    kit.check(x, [1 + 0j, 1])
    kit.check(b.grad, [1j, -0.5j])
    kit.check(values.grad, [-1j, -1j, 0.5j])


@pytest.mark.parametrize("form", ["pattern", "leaf", "built"])
def test_the_gradient_is_never_dense(kit, form):
    n = 200_000
    values, x = leaf(kit, np.full(n, 2, "float32")), leaf(kit, np.ones((n, 4), "float32"))
    offsets = kit.array(np.arange(n + 1))
    nz.trim()
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        built = torch.sparse_csr_tensor(offsets, offsets[:-1], values, (n, n))
        A = {"pattern": (values, nz.Pattern(built)), "leaf": built.detach().requires_grad_()}.get(
            form, built
        )
        nzt.matmul(A, x).sum().backward()
    assert ((A.grad.values() if form == "leaf" else values.grad) == 4).all()
    assert (x.grad == 2).all()
    allocated = sum(
        max(event.self_cpu_memory_usage, 0) + max(event.self_device_memory_usage, 0)
        for event in profile.events()
    )
    assert allocated + nz.memory_usage().peak_bytes < 100e6


def test_a_solver_analyzes_once_and_reuses_its_factor(kit, pattern, rng):
    solver, b = nzt.Solver(pattern), kit.array(random(rng, 4))
    values = leaf(kit, random(rng, 10) + DIAGONAL)
    optimizer = torch.optim.SGD([values], lr=0.01)
    for _ in range(3):
        x = solver(values, b)
        assert_close(x, torch.linalg.solve(to_dense(values.cpu()), b.cpu()))
        factored = solver.stats.factor_ms
        x.square().sum().backward()
        assert solver.stats.factor_ms == factored
        optimizer.step()
    assert solver.stats.analyses == 1


def test_refactoring_before_backward_gives_the_right_gradient(kit, pattern, rng):
    solver = nzt.Solver(pattern)
    inputs = [leaf(kit, random(rng, 10) + DIAGONAL) for _ in range(2)] + [leaf(kit, random(rng, 4))]

    def chain(first, second, b):
        x = solver(second, solver(first, b))
        with pytest.raises(nz.SingularError):
            solver(torch.zeros_like(first), b)
        return x

    check_twice(chain, *inputs)


@pytest.mark.parametrize("form", ["values", "leaf", "constant"])
def test_values_that_change_before_backward_are_noticed(kit, form):
    A, b = kit.sparse(M).requires_grad_(form == "leaf"), leaf(kit, [6.0, 8])
    changed = leaf(kit, M.ravel()) if form == "values" else A
    x = nzt.Solver(A)(changed, b)
    with torch.no_grad():
        changed.mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        x.sum().backward()


def test_a_solver_takes_matrices_on_its_pattern(kit):
    solver, b = nzt.Solver(kit.sparse(M)), kit.array([6.0, 8])
    for twin in (solver, copy.deepcopy(solver), pickle.loads(pickle.dumps(solver))):
        kit.check(twin.solve(kit.sparse(2 * M, "coo"), b), [0.5, 1])
    for other in (kit.sparse(M, "csc"), kit.sparse(np.eye(2))):
        with pytest.raises(nz.PatternError):
            solver.solve(other, b)


def test_types_promote_and_tangents_are_refused(kit):
    A = kit.sparse(M.astype("float32"))
    kit.check(nzt.solve(A, kit.array([6, 8])), [1.0, 2])
    kit.check(nzt.matmul(nz.Sparse(A), kit.array(np.int8([1, 2]))), np.float32([6, 8]))
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        nzt.matmul(A, torch.autograd.forward_ad.make_dual(*[kit.array(np.float32([1, 2]))] * 2))


def test_plain_functions_do_not_drop_a_tangent(kit):
    A, b, forward_ad = kit.sparse(M), kit.array([1.0, 2]), torch.autograd.forward_ad
    calls = (
        lambda x: nz.matmul(A, x),
        lambda x: nz.matmul(A, b, alpha=x[0]),
        lambda x: nz.Sparse(A) @ x,
        lambda x: nz.solve(A, x),
        lambda x: nz.dense.add(b, b, out=x),
    )
    with forward_ad.dual_level():
        for call in calls:
            with pytest.raises(NotImplementedError, match="lose a tensor's tangent"):
                call(forward_ad.make_dual(b.clone(), b))
        kit.check(nz.matmul(A, b), [6.0, 8])


def test_torch_spsolve_can_use_us(kit):
    A, b = kit.sparse(M).requires_grad_(), leaf(kit, [6.0, 8])
    nzt.override_spsolve()
    try:
        x = torch.sparse.spsolve(A, b)
        with torch.inference_mode():
            kit.check(torch.sparse.spsolve(kit.sparse(M.T), b.detach(), left=False), [1.0, 2])
    finally:
        nzt.override_spsolve(False)
    kit.check(x, [1.0, 2])
    x.sum().backward()
    kit.check(b.grad, [0.1, 0.3])
    kit.check(A.grad.values(), [-0.1, -0.2, -0.3, -0.6])
    with pytest.raises(NotImplementedError):
        torch.sparse.spsolve(A.cpu(), b.cpu())

"""nonzero.dense against NumPy."""

import numpy as np
import pytest
from kits import M, random

from nonzero import dense


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_a_broadcast_row_serves_many_tiles_and_members(rng, dtype):
    x, rows = random(rng, (3, 150, 67), dtype), random(rng, (3, 1, 67), dtype)
    y = np.broadcast_to(rows, x.shape)
    assert np.allclose(dense.combine("product", x, y), x * y)
    assert dense.dot(x[1], y[1]) == pytest.approx(np.vdot(x[1].astype(complex), y[1]))


def test_arithmetic(kit, rng):
    x, y = random(rng, (5, 3), "float32"), random(rng, (5, 3))
    gx, gy = kit.array(x), kit.array(y)
    kit.check(dense.add(gx, gy, alpha=2, beta=1j), 2 * x + 1j * y)
    kit.check(dense.combine("quotient", gx, gy), x / y)
    kit.check(dense.transform("abs", gx), abs(x))
    kit.check(dense.matmul(gx, gy, trans_a="T"), x.T @ y)
    kit.check(dense.matmul(gy, gy[0]), y @ y[0])
    assert dense.dot(gx, gy) == pytest.approx(np.vdot(x, y))
    assert dense.norm(gy, "one") == pytest.approx(abs(y).sum())
    assert dense.extreme(gy[:, 0], "largest") == (y[:, 0].max(), y[:, 0].argmax())
    assert dense.add(gy, gy, out=gy) is gy
    dense.copy(gy, x)
    assert np.array_equal(x, 2 * y.astype("float32"))
    with pytest.raises(ValueError, match="by"):
        dense.add(gx, gy[1:])


def test_index_sets(kit):
    x, out = kit.array([5.0, 0, 7, 0]), kit.array(np.zeros(2))
    zero, others = dense.split(x)
    assert (zero.toarray().tolist(), len(others)) == ([1, 3], 2)
    dense.copy_rows(x, out, source=others)
    kit.check(out, [5.0, 7])
    s = kit.matrix(M)
    dense.set_entries(out, s, target=dense.IndexSet(kit.array([3, 0]), device=kit.device))
    kit.check(s.toarray(), [[7.0, 1], [2, 5]])
    with pytest.raises(ValueError, match=r"index|row"):
        dense.copy_rows(out, out, source=zero)

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from support import COORDINATE, DEVICE, load, nz, random_like, relative_error, save


def multiply(*arguments):
    return nz("multiply", "--json", "--device", DEVICE, *arguments)


@pytest.mark.parametrize("complex_a", [False, True])
@pytest.mark.parametrize("complex_b", [False, True])
@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-14), ("single", 1e-6)])
def test_product_matches_scipy(rng, complex_a, complex_b, precision, tolerance):
    a = sp.csr_array(random_like(rng, (30, 20), complex_a) * (rng.random((30, 20)) < 0.2))
    b = sp.csr_array(random_like(rng, (20, 25), complex_b) * (rng.random((20, 25)) < 0.2))
    result = multiply(save("a.mtx", a), save("b.mtx", b), "-o", "c.mtx", "--precision", precision)
    assert result.code == 0, result.err
    c = load("c.mtx")
    assert np.iscomplexobj(c) == (complex_a or complex_b)
    assert relative_error(c.toarray(), (a @ b).toarray()) < tolerance
    assert [result.json[key] for key in ("rows", "cols", "nnz")] == [30, 25, (a @ b).nnz]


def test_symmetric_factors_are_mirrored_and_cancelled_entries_stay():
    a = save("a.mtx", COORDINATE.replace("general", "symmetric") + "2 2 3\n1 1 1\n2 1 2\n2 2 -1\n")
    result = nz("multiply", a, a, "-o", "-")
    assert result.code == 0, result.err
    lines = [[float(word) for word in line.split()] for line in result.out.splitlines()[1:]]
    assert lines == [[2, 2, 4], [1, 1, 5], [1, 2, 0], [2, 1, 0], [2, 2, 5]]


def test_without_an_output_entries_are_counted():
    column = sp.csr_array(np.ones((300, 1)))
    result = nz("multiply", save("a.mtx", column), save("b.mtx", column.T))
    assert result.code == 0
    assert "90,000" in result.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.mtx"], "two matrix files"),
        (["a.mtx", "a.mtx"], "B needs 3 rows"),
        (["a.mtx", "absent.mtx"], "absent.mtx"),
        (["a.mtx", "a.mtx", "--method", "lu"], "does not take --method"),
        (["a.mtx", "a.mtx", "--precision", "mixed"], "mixed"),
    ],
)
def test_mistakes_leave_an_older_output(arguments, cause):
    save("a.mtx", sp.csr_array(np.ones((2, 3))))
    result = multiply(*arguments, "-o", save("c.mtx", "older"))
    assert result.code == 2
    assert cause in result.json["message"]
    assert Path("c.mtx").read_text() == "older"

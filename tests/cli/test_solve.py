"""nz solve and nz bench: answers, reports and exit statuses."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from support import (
    ARRAY,
    BUILD,
    COORDINATE,
    DEVICE,
    NZ,
    backward_error,
    laplacian,
    load,
    nz,
    random_like,
    relative_error,
    save,
    solve,
)

KEYS = {
    *("status", "method", "device", "ordering", "rows", "cols", "nnz", "factor_entries", "flops"),
    *("inertia", "backward_error", "analyze_ms", "factor_ms", "solve_ms"),
}
GRID = laplacian(7)
SHIFT = sp.eye(49, k=1)
MATRICES = {
    "definite": (GRID, "cholesky"),
    "hermitian": (GRID + sp.identity(49) + 0.2j * (SHIFT - SHIFT.T), "cholesky"),
    "indefinite": (GRID - 2.3 * sp.identity(49), "ldlt"),
    "complex symmetric": (GRID + 1j * sp.identity(49), "ldlt"),
    "general": (GRID + 0.5 * SHIFT, "lu"),
}


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("complex_rhs", [False, True])
@pytest.mark.parametrize(("precision", "bound"), [("double", 1e-14), ("single", 1e-5)])
def test_the_method_follows_the_values(rng, name, complex_rhs, precision, bound):
    a, method = MATRICES[name]
    b = random_like(rng, (49, 3), complex_rhs)
    result = solve(save("a.mtx", a), save("b.mtx", b), "-o", "x.mtx", "--precision", precision)
    report = result.json
    assert (result.code, result.err, report["status"]) == (0, "", "ok")
    assert (report["method"], report["device"]) == (method, DEVICE)
    assert (report["rows"], report["cols"], report["nnz"]) == (49, 49, a.nnz)
    assert report["backward_error"] <= bound
    assert backward_error(a, load("x.mtx"), b) <= bound
    assert report.keys() >= KEYS
    if name in ("complex symmetric", "general"):
        assert report["inertia"] is None
    else:
        eigenvalues = np.linalg.eigvalsh(a.toarray())
        assert report["inertia"] == [(eigenvalues > 0).sum(), (eigenvalues < 0).sum(), 0]


@pytest.mark.parametrize(
    ("option", "word"),
    [
        *(("method", word) for word in ["cholesky", "ldlt", "lu", "lstsq"]),
        *(("ordering", word) for word in ["nd", "amd", "colamd", "natural"]),
    ],
)
def test_what_is_named_is_used(option, word):
    assert solve(save("a.mtx", GRID), f"--{option}={word}", "-o", "x.mtx").json[option] == word
    assert relative_error(load("x.mtx"), np.ones((49, 1))) < 1e-12


def test_mixed_precision_reaches_double():
    assert solve(save("a.mtx", GRID), "--precision", "mixed", "-o", "x.mtx").code == 0
    assert relative_error(load("x.mtx"), np.ones((49, 1))) < 1e-13


def test_without_b_it_says_what_it_solves():
    result = nz("solve", save("a.mtx", GRID))
    assert result.code == 0
    assert "A times ones" in result.out
    assert "Cholesky on the CPU" in result.out


def test_b_may_be_sparse(rng):
    b = sp.random(49, 4, density=0.3, random_state=rng)
    assert solve(save("a.mtx", GRID), save("b.mtx", b), "-o", "x.mtx").code == 0
    assert backward_error(GRID, load("x.mtx"), b.toarray()) <= 1e-14


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_rectangular_systems_get_least_squares(rng, shape):
    a, b = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    assert solve(save("a.mtx", a), save("b.mtx", b), "-o", "x.mtx").json["method"] == "lstsq"
    assert relative_error(load("x.mtx"), np.linalg.lstsq(a, b, rcond=None)[0]) < 1e-10


def test_empty_systems_are_solved():
    assert solve(save("a.mtx", COORDINATE + "0 0 0\n"), "-o", "x.mtx").code == 0
    assert Path("x.mtx").read_text() == ARRAY + "0 1\n"
    assert solve(save("a.mtx", GRID), save("b.mtx", ARRAY + "49 0\n"), "-o", "x.mtx").code == 0
    assert Path("x.mtx").read_text() == ARRAY + "49 0\n"


@pytest.mark.parametrize(
    ("rows", "options", "code", "status"),
    [
        ([[2, 3], [3, 2]], ["--method", "cholesky"], 1, "not_positive_definite"),
        ([[4, 1], [2, 3]], ["--method", "ldlt"], 1, "not_symmetric"),
        ([[1, 2], [0, 0]], [], 1, "singular"),
        ([[1, 0], [0, np.nan]], [], 2, "not_finite"),
        ([[1, 2, 3], [4, 5, 6]], ["--method", "lu"], 1, "wrong_shape"),
        ([[1]], [], 2, "invalid_argument"),
        ([[1, 0], [0, 1]], ["--method", "magic"], 2, "invalid_argument"),
    ],
)
def test_a_failure_is_reported_and_clobbers_nothing(rows, options, code, status):
    a, b = save("a.mtx", np.array(rows, dtype=float)), save("b.mtx", np.ones((2, 1)))
    result = solve(a, b, "-o", save("x.mtx", "precious"), *options)
    assert (result.code, result.json["status"]) == (code, status)
    assert result.json.keys() >= KEYS
    assert result.json["backward_error"] is None
    assert result.err == f"nz: {result.json['message']}\n"
    assert Path("x.mtx").read_text() == "precious"


def test_a_nearly_empty_matrix_is_singular_without_an_analysis():
    result = solve(save("a.mtx", COORDINATE + "16000000 16000000 1\n1 1 1\n"))
    assert (result.code, result.json["status"]) == (1, "singular")
    assert "column 1 " in result.err
    assert result.json["analyze_ms"] is None


def test_a_nearly_singular_matrix_gets_a_solution_and_a_warning():
    a, b = np.array([[1, 1], [1, 1 + 2**-52]]), np.ones((2, 1))
    result = solve(save("a.mtx", a), save("b.mtx", b), "-o", "x.mtx")
    assert (result.code, result.json["status"]) == (3, "near_singular")
    assert "warning" in result.err
    assert backward_error(a, load("x.mtx"), b) <= 1e-14


def test_a_missing_card_is_a_clear_error(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    result = nz("solve", save("a.mtx", GRID), "--device", "cuda", "--json")
    assert (result.code, result.json["status"]) == (1, "no_device")
    assert "GPU" in result.err


def test_small_problems_never_start_cuda(monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    result = nz("solve", save("a.mtx", laplacian(60)), "--json")
    assert result.json["device"] == "cpu"
    assert "libz" in result.err
    assert "libnonzero-cuda" not in result.err


def solve_an_arrow(*options):
    """An arrow whose full row comes first is cheap to store, and fills in completely."""
    n = 5400
    a = sp.lil_array(n * sp.identity(n))
    a[0, 1:] = a[1:, 0] = 1
    return nz(
        "solve", save("a.mtx", a), "--ordering", "natural", "--threads", "1", "--json", *options
    )


def test_a_large_problem_looks_for_a_card_and_does_without(monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    result = solve_an_arrow()
    assert (result.code, result.json["device"]) == (0, "cpu")
    assert "libnonzero-cuda" in result.err


def test_what_does_not_fit_the_card_is_refused_or_left_to_the_cpu(monkeypatch):
    if DEVICE != "cuda":
        monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "shim"))
    result = solve_an_arrow("--device", "cuda", "--gpu-memory", "50M")
    assert (result.code, result.json["status"]) == (1, "out_of_memory")
    assert f"need {result.json['peak_bytes']} bytes of GPU memory" in result.err

    monkeypatch.setenv("LD_DEBUG", "files")
    result = solve_an_arrow("--gpu-memory", "50M")
    assert (result.code, result.json["device"]) == (0, "cpu")
    assert result.json["backward_error"] < 1e-14
    assert "libnonzero-cuda" in result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a command"),
        (["factor", "a.mtx"], '"factor"'),
        (["solve"], "needs a matrix"),
        (["solve", "absent.mtx"], "absent.mtx: No such file"),
        (["solve", "."], "Is a directory"),
        (["solve", "a.mtx", "b.mtx", "x.mtx"], "-o"),
        (["solve", "a.mtx", "-o"], "needs a value"),
        (["solve", "a.mtx", "-o", "absent/x.mtx"], "cannot write absent/x.mtx"),
        (["solve", "a.mtx", "--fast"], "--fast"),
        (["solve", "a.mtx", "-q"], "-q"),
        (["solve", "a.mtx", "--threads", "0"], "--threads"),
        (["solve", "a.mtx", "--threads", "2x"], "--threads"),
        (["solve", "a.mtx", "--gpu-memory", "8 gigs"], "a size such as"),
        (["solve", "a.mtx", "--device", "tpu"], "auto, cpu or cuda"),
        (["solve", "a.mtx", "--spy", "a.svg"], "--spy"),
        (["info", "a.mtx", "--method", "lu"], "--method"),
    ],
)
def test_bad_usage_names_its_cause(arguments, cause):
    save("a.mtx", GRID)
    result = nz(*arguments)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


def test_help_names_every_option():
    result = nz("solve", "--help")
    assert result.code == 0
    for word in ["device", "method", "ordering", "precision", "threads", "json", "spy", "output"]:
        assert f"--{word}" in result.out


def test_any_file_name_gives_valid_json():
    name = 'a "b"\\\n\t\u00e9\U0001f600'
    assert solve(save(name, COORDINATE + "1 1 1\n1 1 2\n")).json["file"] == name
    assert solve(b"\xff\xed\xa0\x80\xc3").json["file"] == "\ufffd" * 5


def test_bench_adds_medians():
    report = nz("bench", save("a.mtx", GRID), "--json", "--device", DEVICE, "-o", "x.mtx").json
    assert report.keys() >= KEYS
    assert min(report["refactor_ms"], report["solve_ms"]) > 0
    assert relative_error(load("x.mtx"), np.ones((49, 1))) < 1e-12


def test_a_terminal_shows_progress_during_long_work():
    """The work is long because its input trickles in."""
    screen, terminal = pty.openpty()
    block = b"1 1 1\n" * 800_000
    command = [NZ, "solve", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, stderr=terminal, **pipes) as process:
        process.stdin.write(f"{COORDINATE}1 1 {3 * 800_000}\n".encode() + block)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.communicate(2 * block)
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"reading" in shown
    assert shown.endswith(b"\r\x1b[K")

"""Threads, signals, forks, settings and the import."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from kits import M, laplacian, run_python

import nonzero as nz


def test_threads_make_and_share_factors(kit):
    b, shared = kit.array([6.0, 8]), kit.factorize(M)

    def work(k):
        f = kit.factorize(k * M)
        for _ in range(20):
            kit.check(f.solve(b) * k + shared.solve(b), [2.0, 4])
        return f

    with ThreadPoolExecutor(8) as pool:
        factors = list(pool.map(work, range(1, 9)))
    for k, f in enumerate(factors, 1):
        kit.check(f.solve(b) * k, [1.0, 2])


@pytest.fixture(scope="module")
def long_work():
    """Many seconds of solves in one call, with little memory."""
    n = 300
    f = nz.factorize(sp.csr_array(np.tri(n) + np.tri(n).T + n * np.eye(n)), method="lstsq")
    return lambda: f.solve(np.broadcast_to(1.0, (n, 20_000)))


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_from_another_thread_interrupts_long_work(long_work, interruptible):
    """The other thread can run only if the GIL is free."""
    timer, start = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)), time.process_time()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        long_work()
    assert time.process_time() - start < 2
    np.testing.assert_allclose(nz.solve(M, [6, 8]), [1, 2])


def test_progress_is_reported_and_can_cancel(long_work):
    def progress(phase, fraction):
        if phase == "solve" and fraction > 0:
            nz.solve(M, [6, 8])

    with nz.configure(progress=progress), pytest.raises(RuntimeError, match="progress callback"):
        long_work()


def test_an_interrupted_batch_of_another_size_gives_no_determinants():
    def interrupt(phase, fraction):
        if phase == "factor" and fraction > 0.5:
            raise KeyboardInterrupt

    a = laplacian(3)
    f = nz.factorize(a)
    with nz.configure(progress=interrupt, threads=1), pytest.raises(KeyboardInterrupt):
        f.refactor(np.tile(a.data, (5000, 1)))
    with pytest.raises(nz.StateError, match="interrupted"):
        f.slogdet()


def test_settings_end_with_their_block():
    a, b = laplacian(30), np.ones(900)
    with nz.configure(memory_limit=50_000), pytest.raises(MemoryError, match="bytes"):
        nz.solve(a, b)
    with nz.configure(threads=3):
        x = nz.solve(a, b)
        assert nz.memory_usage().peak_bytes > 50_000
    assert np.array_equal(x, nz.solve(a, b))
    for wrong in (0, 10**9):
        with pytest.raises(ValueError, match="threads"):
            nz.configure(threads=wrong)


FORK = """
    import multiprocessing, re, {}
    import nonzero as nz, numpy as np
    from kits import laplacian

    nz.configure(threads=2)
    a = laplacian(120)
    f = nz.factorize(a)

    def work(k):
        return abs(nz.solve(k * a, a @ np.ones(14400)) * k - f.solve(a @ np.ones(14400))).max()

    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert max(pool.map_async(work, [1, 2, 3]).get(60)) < 1e-9
    assert work(4) < 1e-9
    print(len(set(re.findall(r"\\S*libgomp\\S*", open("/proc/self/maps").read()))))
"""


@pytest.mark.parametrize("imports", ["nonzero, torch", "torch, nonzero"])
def test_fork_works_and_pytorch_shares_our_openmp(imports):
    pytest.importorskip("torch")
    assert run_python("-c", FORK.format(imports)) == "1\n"


def test_the_import_needs_only_numpy():
    source = """
        import sys, nonzero as nz
        f = nz.factorize([[2.0]])  # still alive at the exit
        libraries = open("/proc/self/maps").read()
        print({"scipy", "torch", "cupy"} & set(sys.modules), "cuda.so" in libraries)
    """
    assert run_python("-c", source) == "set() False\n"


def test_the_cuda_back_end_on_the_shim(shim):
    tests = Path(__file__).parent
    arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "numpy_cuda", tests
    ignored = (f"--ignore={tests}/test_{name}.py" for name in ("autograd", "compile", "streams"))
    report = run_python(*arguments, *ignored, LD_LIBRARY_PATH=str(shim)).splitlines()[-1]
    assert int(report.split()[0]) > 50, report

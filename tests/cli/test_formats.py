"""What is read from Matrix Market files, and what is refused."""

import gzip
import json
import subprocess
import sys
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support import ARRAY, BUILD, COORDINATE, NZ, SHARED, nz, read_by_nz, save, shared_table, solve

SAMPLE = COORDINATE + "% a comment\n2 2 3\n1 1 1.5\n2 1 -2e-3\n2 2 400\n"
SAMPLE_MATRIX = [[1.5, 0], [-2e-3, 400]]


def banner(words):
    return f"%%MatrixMarket matrix {words}\n"


@pytest.mark.parametrize("form", [np.asarray, sp.coo_array])
@pytest.mark.parametrize("field", ["real", "complex", "integer"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_every_form_that_scipy_writes(rng, form, field, symmetry):
    a = rng.integers(-9, 9, (6, 6)) * (rng.random((6, 6)) < 0.6)
    if field != "integer":
        a = a * rng.random((6, 6)) * (np.exp(1j * rng.random((6, 6))) if field == "complex" else 1)
    a = a + {"general": 0, "symmetric": a.T, "skew-symmetric": -a.T}.get(symmetry, a.T.conj())
    if symmetry == "hermitian" and field != "complex":
        symmetry = "symmetric"
    with Path("a.mtx").open("wb") as file:
        scipy.io.mmwrite(file, form(a), field=field, symmetry=symmetry, precision=17)

    assert np.array_equal(read_by_nz("a.mtx", 6), a)
    info = nz("info", "a.mtx", "--json").json
    assert (info["rows"], info["cols"], info["symmetry"]) == (6, 6, symmetry)
    assert info["frobenius_norm"] == pytest.approx(np.linalg.norm(a), rel=1e-15)


RESAVED = {
    "plain": SAMPLE,
    "crlf": SAMPLE.replace("\n", "\r\n"),
    "cr": SAMPLE.replace("\n", "\r"),
    "tabs": SAMPLE.replace(" ", "\t"),
    "upper case": SAMPLE.upper(),
    "byte-order mark": "\ufeff" + SAMPLE,
    "no final newline": SAMPLE.rstrip(),
    "padding": "\n" + SAMPLE.replace("\n", "  \n\n  "),
    "remarks": SAMPLE.replace("1.5\n", "1.5 % first\n% between\n") + "% last",
    "one percent sign": SAMPLE[1:],
    "fortran": SAMPLE.replace("1.5", "+.15D+01").replace("400", "0.4+003"),
    "duplicates": SAMPLE.replace("2 2 3", "2 2 4").replace("400", "100\n2 2 300"),
    "latin-1 comment": SAMPLE.replace("comment", "r\xe9sum\xe9").encode("latin-1"),
    "gzip": gzip.compress(SAMPLE.encode()),
    "padded gzip": gzip.compress(SAMPLE.encode()) + bytes(500),
    "two gzip members": gzip.compress(SAMPLE[:70].encode()) + gzip.compress(SAMPLE[70:].encode()),
}


@pytest.mark.parametrize("name", RESAVED)
def test_resaved_files_mean_the_same(name):
    assert np.array_equal(read_by_nz(save("a.mtx", RESAVED[name]), 2), SAMPLE_MATRIX)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (banner("coordinate pattern symmetric") + "2 2 1\n2 1\n", [[0, 1], [1, 0]]),
        (banner("coordinate complex hermitian") + "2 2 1\n1 2 1 2\n", [[0, 1 + 2j], [1 - 2j, 0]]),
        (
            banner("coordinate real skew-symmetric") + "3 3 2\n1 2 5\n3 1 7\n",
            [[0, 5, -7], [-5, 0, 0], [7, 0, 0]],
        ),
        ("%%MatrixMarket vector coordinate real general\n2 1\n2 7\n", [[0], [7]]),
        ("%%MatrixMarket vector array real general\n2\n3\n4\n", [[3], [4]]),
    ],
)
def test_files_with_one_sensible_meaning(text, expected):
    assert np.array_equal(read_by_nz(save("a.mtx", text), len(expected)), expected)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", 1, "empty"),
        ("2 2 1\n1 1 1\n", 1, "banner"),
        (SAMPLE.encode("utf-16"), 1, "UTF-16"),
        (tarfile.TarInfo("a/a.mtx").tobuf() + SAMPLE.encode(), 1, "tar archive"),
        (banner("coordinate real") + "1 1 0\n", 1, "symmetry"),
        (banner("coordinate quaternion general"), 1, '"quaternion"'),
        (banner("array pattern general") + "1 1\n", 1, "pattern"),
        (COORDINATE + "% only this\n", 2, "size line"),
        (COORDINATE + "2 2\n", 2, "number of entries"),
        (COORDINATE + "-2 2 0\n", 2, "number of rows"),
        (ARRAY + "2 1 2\n1\n2\n", 2, "end of the size line"),
        (banner("coordinate real symmetric") + "2 3 0\n", 2, "square"),
        (SAMPLE.replace("1.5", "1,5"), 4, "decimal point"),
        (SAMPLE.replace("1.5", "1.5x"), 4, '"1.5x"'),
        (SAMPLE.replace("1.5", "1e999"), 4, "too large"),
        (SAMPLE.replace("1.5", "1.5 2"), 4, "one field more"),
        (SAMPLE.replace("1.5", "1\0"), 4, "not a number"),
        (SAMPLE.replace(" 1.5", ""), 4, "ends before the value"),
        (SAMPLE.replace("2 1 -", "0 1 -").replace("\n", "\r\n"), 5, "between 1 and 2"),
        (SAMPLE.replace("2 1 -", f"2 {2**64 + 1} -"), 5, "column index"),
        (SAMPLE.replace("2 1 -", "2.0 1 -"), 5, "integer"),
        (SAMPLE + "\n1 2 3\n", 8, "more entries"),
        (SAMPLE.replace("2 2 3", "2 2 4"), 6, "3 of the 4"),
        (ARRAY + "2 2\n1 2\n3 4\n", 3, "one field more"),
        (banner("coordinate real symmetric") + "2 2 2\n2 1 1\n1 2 1\n", 4, "both triangles"),
        (banner("coordinate real skew-symmetric") + "2 2 1\n1 1 1\n", 3, "diagonal"),
        (banner("coordinate complex hermitian") + "2 2 1\n1 1 1 1\n", 3, "diagonal"),
        (banner("array complex hermitian") + "2 2\n1 0\n2 1\n3 1\n", 5, "diagonal"),
    ],
)
def test_errors_give_file_line_and_cause(content, line, cause):
    result = nz("info", save("bad.mtx", content), "--json")
    assert (result.code, result.json["status"]) == (2, "bad_format")
    assert f"bad.mtx:{line}: " in result.err
    assert cause in result.err


def test_a_value_must_fit_single_precision():
    result = solve(save("a.mtx", SAMPLE.replace("400", "1e39")), "--precision", "single")
    assert result.code == 2
    assert "a.mtx:6: the value 1e39 is too large for single" in result.err


def test_damaged_gzip_is_refused():
    packed = gzip.compress(SAMPLE.encode())
    for content, cause in [(packed[:-5], "cut short"), (packed[:-8] + bytes(8), "damaged")]:
        result = nz("info", save("a.mtx.gz", content))
        assert result.code == 2
        assert cause in result.err


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_lines_are_counted_across_blocks(threads, ending):
    count = 1_500_000
    text = COORDINATE + f"1 1 {count}\n" + "1 1 1\n" * (count - 1)
    good = save("good.mtx", (text + "1 1 1\n").replace("\n", ending))
    assert nz("info", good, "--json", "--threads", threads).json["frobenius_norm"] == count
    bad = save("bad.mtx", (text + "1 1 x\n").replace("\n", ending))
    assert f"bad.mtx:{count + 2}: " in nz("info", bad, "--threads", threads).err


def endless_gzip(head, unit):
    """Members of a few megabytes each, which inflate to some gigabytes."""
    return gzip.compress(head.encode()) + zlib.compress(unit.encode() * (1 << 21), wbits=31) * 1000


# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime, used.ru_maxrss * 1024, file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("head", "unit"),
    [
        (COORDINATE + "3000000000 3 1\n1 1 1\n", ""),
        (COORDINATE + "2000000000 2000000000 1\n1 1 1\n", ""),
        (COORDINATE + f"2000000000 3 {10**7}\n", "1 1 1\n"),
        (banner("coordinate pattern general") + f"3 3 {10**12}\n", "1 1\n"),
        (banner("array complex general") + "100000 100000\n", "0 0\n"),
        (COORDINATE + f"3 3 {10**30}\n1 1 1\n", ""),
        (COORDINATE, "x"),
        (COORDINATE, "%\n"),
        (SAMPLE, "\n"),
        (COORDINATE + f"3 3 {10**12}\n", "1 1 1\n"),
        (ARRAY + "100000 100000\n", "0\n"),
    ],
)
@pytest.mark.parametrize("source", ["a.mtx.gz", "-"])
def test_small_files_cannot_cost_much(head, unit, source):
    packed = endless_gzip(head, unit)
    save("a.mtx.gz", packed)
    command = [sys.executable, "-Sc", MEASURE, NZ, "info", source, "--json", "--threads", "1"]
    done = subprocess.run(command, input=packed, capture_output=True, timeout=120, check=True)
    report = json.loads(done.stdout)
    assert report["status"] == "too_large"
    assert "limit" in report["message"]
    seconds, peak_bytes = map(float, done.stderr.split()[-2:])
    assert seconds < 1
    assert peak_bytes < 200e6


RESAVINGS = [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: text.replace(" ", "\t"),
    str.upper,
    str.lower,
    str.rstrip,
    lambda text: "\ufeff" + text,
]


@pytest.mark.parametrize("row", shared_table("formats/expected.tsv"), ids=lambda row: row["file"])
def test_files_that_others_wrote_may_be_resaved(row):
    def facts(text):
        return nz("info", save("a.mtx", text), "--json").json | {"message": None}

    text = (SHARED / "formats" / row["file"]).read_text()
    expected = facts(text)
    assert [facts(resave(text)) for resave in RESAVINGS] == [expected] * len(RESAVINGS)


def test_a_decimal_comma_in_the_locale_changes_nothing(tmp_path, monkeypatch):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "de")
    assert subprocess.check_output(["locale", "decimal_point"]) == b",\n"
    subprocess.run([BUILD / "tests" / "test_matrix_market"], check=True)
    assert np.array_equal(read_by_nz(save("a.mtx", SAMPLE), 2), SAMPLE_MATRIX)


@pytest.mark.parametrize("row", shared_table("formats/expected.tsv"), ids=lambda row: row["file"])
def test_files_that_others_wrote(row):
    path = SHARED / "formats" / row["file"]
    result = nz("info", path, "--json")
    if row["verdict"] == "invalid" or row["file"].startswith("both_triangles"):
        assert (result.code, result.json["status"]) == (2, "bad_format")
        return
    sizes = ["rows", "cols", "nnz"]
    assert [result.json[key] for key in sizes] == [int(row[key]) for key in sizes]
    norm = float(row["frobenius_norm"])
    if not np.isfinite(norm):
        assert result.json["frobenius_norm"] is None
        return
    assert result.json["frobenius_norm"] == pytest.approx(norm, rel=1e-14)
    if int(row["nnz"]):
        total = read_by_nz(path, int(row["rows"])).real.sum()
        assert total == pytest.approx(float(row["sum_real"]), abs=1e-14 * norm)

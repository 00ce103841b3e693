"""Each folder includes only from those below it in the table of docs/architecture.md."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {".c", ".h", ".inc", ".cu", ".cuh", ".cpp", ".hpp"}
ON_THE_PUBLIC_API = ("examples/", "include/", "petsc/", "python/")


def depths():
    """The row of each folder, from the top."""
    page = (ROOT / "docs/architecture.md").read_text()
    table = page[page.index("| Folder | Holds |") :].split("\n\n")[0]
    cells = [row.split("|")[1] for row in table.splitlines()[2:]]
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(.+?)`", cell)}


DEPTH = depths()


def layer_of(path):
    name = path.relative_to(ROOT).as_posix()
    layers = [layer for layer in DEPTH if name.startswith(layer)]
    assert layers, f"the table has no row for {name}"
    return layers[0]


def includes():
    """The pairs of a source and a file under src/ that it names."""
    for top in {layer if layer.startswith("include") else layer.split("/")[0] for layer in DEPTH}:
        for source in (path for path in (ROOT / top).rglob("*") if path.suffix in SOURCES):
            for name in re.findall(r'^#(?:include|define \w+) "(.+)"', source.read_text(), re.M):
                for folder in (source.parent, ROOT / "src"):
                    header = (folder / name).resolve()
                    if header.is_file() and header.is_relative_to(ROOT / "src"):
                        yield source, header


def may_use(user, used):
    return user == used or (DEPTH[user] < DEPTH[used] and not user.startswith(ON_THE_PUBLIC_API))


def test_a_folder_uses_only_those_below_it():
    pairs = list(includes())
    assert len(pairs) > 500
    assert [f"{a} includes {b}" for a, b in pairs if not may_use(layer_of(a), layer_of(b))] == []

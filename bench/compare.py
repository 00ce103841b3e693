#!/usr/bin/env python3
"""Compares nonzero with the best peer, from the tables that the benchmark programs print.

Each figure is set against the best that any peer reached for it, with any setting and thread count
whose answers were accurate. A ratio above 1 is in our favour.
"""

import argparse
import csv
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

Run = dict[str, str]

# Each measure is the sum of some columns.
MEASURES = {
    "analyze": ["analyze_ms"],
    "first solve": ["analyze_ms", "factor_ms", "first_solve_ms"],
    "refactor": ["refactor_ms"],
    "solve": ["solve_ms"],
    "32 columns": ["solve32_ms"],
    "peak MB": ["peak_mb"],
}
PLOTTED = ["analyze", "refactor", "solve"]


@dataclass
class Comparison:
    matrix: str
    ours: Run
    peers: list[Run]  # those with accurate answers

    @property
    def solved(self) -> bool:
        return self.ours["status"] == "ok"

    def best_peer(self, measure: str) -> Run | None:
        known = [run for run in self.peers if figure(run, measure) > 0]
        return min(known, key=lambda run: figure(run, measure), default=None)

    def ratio(self, measure: str) -> float | None:
        peer = self.best_peer(measure)
        if peer and self.solved and figure(self.ours, measure) > 0:
            return figure(peer, measure) / figure(self.ours, measure)
        return None


def figure(run: Run, measure: str) -> float:
    return sum(float(run.get(column, "nan")) for column in MEASURES[measure])


def load(tables: Iterable[Path]) -> list[Comparison]:
    """Our last run of each matrix counts."""
    ours: dict[str, Run] = {}
    peers: dict[str, list[Run]] = defaultdict(list)
    for table in tables:
        lines = table.read_text().splitlines()
        for run in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
            if run["solver"] == "nonzero":
                ours[run["matrix"]] = run
            elif run["status"] == "ok":
                peers[run["matrix"]].append(run)
    return [Comparison(matrix, run, peers[matrix]) for matrix, run in ours.items()]


def rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def table_row(row: Comparison) -> list[str]:
    if not row.solved:
        return [row.matrix, *["-"] * (len(MEASURES) + 1), row.ours["status"], "-"]
    cells = [row.matrix]
    for measure in MEASURES:
        ratio = row.ratio(measure)
        cells.append(rounded(figure(row.ours, measure)) + (f" ({ratio:.2f}x)" if ratio else ""))
    peer = row.best_peer("refactor")
    name, error = (peer["solver"], peer["backward_error"]) if peer else ("none accurate", "-")
    return [*cells, name, row.ours["backward_error"], error]


def mean_row(title: str, rows: Sequence[Comparison]) -> list[str]:
    cells = [title]
    for measure in MEASURES:
        ratios = [ratio for row in rows if (ratio := row.ratio(measure))]
        cells.append(f"{geometric_mean(ratios):.2f}x" if ratios else "-")
    return [*cells, "", "", ""]


def markdown(rows: Sequence[Comparison]) -> str:
    header = ["matrix", *MEASURES, "fastest refactor", "our error", "its error"]
    body = [table_row(row) for row in rows]
    for kind in sorted({row.ours["kind"] for row in rows if row.solved}):
        body.append(mean_row(f"mean, {kind}", [row for row in rows if row.ours["kind"] == kind]))
    body.append(mean_row("geometric mean", rows))
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = []
    for name, *cells in [header, rule, *body]:
        padded = [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def plot(rows: Sequence[Comparison], path: Path) -> None:
    """Bars grow from a ratio of 1, so that losses show as plainly as wins."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    page = Figure(figsize=(10, 1.3 + 0.27 * len(rows)), layout="constrained")
    panels = page.subplots(1, len(PLOTTED), sharex=True, sharey=True, squeeze=False)[0]
    for panel, measure in zip(panels, PLOTTED, strict=True):
        for place, row in enumerate(rows):
            if ratio := row.ratio(measure):
                colour = "#2a62a3" if ratio >= 1 else "#c8553d"
                bars = panel.barh(place, math.log2(ratio), color=colour)
                panel.bar_label(
                    bars, [f"{ratio:.2g}" if ratio < 10 else f"{ratio:.0f}"], padding=2, fontsize=8
                )
            else:
                panel.text(0, place, " no peer" if row.solved else " failed", va="center", size=8)
        panel.axvline(0, color="#333", linewidth=0.8)
        panel.set_title(measure)
        panel.use_sticky_edges = False
        panel.margins(x=0.15, y=0.02)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].locator_params(axis="x", integer=True)
    panels[0].xaxis.set_major_formatter(lambda p, _: f"{2**p:g}" if p >= 0 else f"1/{2**-p:g}")
    panels[0].set_yticks(range(len(rows)), [row.matrix for row in rows])
    panels[0].invert_yaxis()
    page.supxlabel("the best peer's time over ours", size=10)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nonzero"}):
        page.savefig(path, metadata={"Date": None})


def report(tables: Iterable[Path], picture: Path | None) -> bool:
    """Prints the comparison, and returns whether all of our answers were accurate."""
    rows = load(tables)
    print("Our milliseconds or megabytes, and the best peer's figure over ours:\n")
    print(markdown(rows))
    if picture:
        plot(rows, picture)
    return all(row.solved for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+", help="TSV files from one device")
    parser.add_argument("--plot", type=Path, help="draw the ratios into this SVG or PNG file")
    args = parser.parse_args()
    return 0 if report(args.tables, args.plot) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Runs nonzero and every peer that was built on the same problems, and compares them."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import compare
import workloads

PEERS = {"cpu": ["cholmod", "umfpack", "klu", "mumps", "pardiso"], "cuda": ["cudss"]}
SOLVER_WORKLOADS = [name for name in workloads.WORKLOADS if not name.startswith("op_")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("problems", nargs="*", help="workload names, .csr or Matrix Market files (default: all)")
    add("--build", type=Path, default=Path("build"), help="the build folder")
    add("--device", choices=PEERS, action="append", help="default: cpu, and cuda with a card")
    add("--seed", type=int, default=0, help="of the workloads")
    add("--scale", type=float, default=0.1, help="multiplies their rows (default 0.1; full is 1)")
    add("--threads", type=int, nargs="+", help="tried for CPU peers (default: 1, 4 and all)")
    add("--seconds", type=float, default=0.2, help="spent repeating each phase")
    add("--calls", type=int, default=3, help="the fewest calls behind each median")
    add("--plot", action="store_true", help="also draw the ratios as SVG")
    args = parser.parse_args()
    for problem in args.problems:
        if problem not in SOLVER_WORKLOADS and not Path(problem).is_file():
            parser.error(f"{problem} is no file, and none of {', '.join(SOLVER_WORKLOADS)}")
    return args


def prepare_problems(args: argparse.Namespace) -> list[Path]:
    """Generates the workloads that an earlier run has not left."""
    folder = args.build / "workloads" / f"seed{args.seed}-scale{args.scale:g}"
    files = []
    for problem in args.problems or SOLVER_WORKLOADS:
        file = folder / f"{problem}.csr" if problem in SOLVER_WORKLOADS else Path(problem)
        if not file.exists():
            print(f"generating {problem}", file=sys.stderr)
            workloads.write(problem, folder, args.seed, args.scale)
        files.append(file)
    return files


def run_program(
    program: Path, threads: int, args: argparse.Namespace, files: list[Path]
) -> list[str]:
    """Returns the lines of its table, the header first."""
    print(f"running {program.name} on {threads} threads", file=sys.stderr)
    counts = dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(threads)
    )
    command = [str(program), f"--seconds={args.seconds}", f"--calls={args.calls}", *map(str, files)]
    return subprocess.check_output(command, env=os.environ | counts, text=True).splitlines()


def measure(device: str, args: argparse.Namespace, files: list[Path]) -> Path:
    """We run once, with default options. A CPU peer also gets to try fewer threads."""
    cores = len(os.sched_getaffinity(0))
    tried = args.threads or sorted({1, min(4, cores), cores})
    programs = args.build / "bench"
    lines = run_program(programs / f"bench_nonzero_{device}", max(tried), args, files)
    for peer in PEERS[device]:
        program = programs / f"bench_{peer}"
        if not program.exists():
            print(f"{peer} was not found when building", file=sys.stderr)
            continue
        for threads in tried if device == "cpu" else [max(tried)]:
            lines += run_program(program, threads, args, files)[1:]
    table: Path = args.build / f"bench-{device}.tsv"
    table.write_text("\n".join(lines) + "\n")
    return table


def main() -> int:
    args = parse_arguments()
    files = prepare_problems(args)
    all_solved = True
    for device in args.device or (["cpu", "cuda"] if shutil.which("nvidia-smi") else ["cpu"]):
        table = measure(device, args, files)
        print(f"\nOn {device}; every run is in {table}\n")
        all_solved &= compare.report([table], table.with_suffix(".svg") if args.plot else None)
    return 0 if all_solved else 1


if __name__ == "__main__":
    sys.exit(main())

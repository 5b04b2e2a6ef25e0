"""The command line: run the cases, and write their table in Markdown."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES
from benchmarks.race import Entry, race
from benchmarks.timing import write_row

_COLUMNS = ["job", "library", "warm", "dimred's lead", "first call", "from NumPy", "peak memory", "quality"]


def main(arguments: list[str] | None = None) -> None:
    """Run the benchmarks that the arguments select."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time dimred beside its peers.")
    parser.add_argument("cases", nargs="*", help=f"names, or their beginnings; all by default: {', '.join(CASES)}")
    parser.add_argument("--peer-python", default=sys.executable, help="the interpreter that has the peers")
    parser.add_argument("--repeats", type=int, default=3, help="warm calls of each library; 0 compares first calls")
    parser.add_argument("--output", type=Path, default=Path("build/benchmarks.md"), help="where the table goes")
    options = parser.parse_args(arguments)
    if unknown := [start for start in options.cases if not any(name.startswith(start) for name in CASES)]:
        parser.error(f"no case begins with {', '.join(unknown)}")

    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the scorer and the contestants share any GPU
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with options.output.open("w", encoding="utf-8") as table:

        def write(cells: list[str], header: bool = False) -> None:
            for stream in (table, sys.stdout):
                write_row(cells, header, file=stream)

        write(_COLUMNS, header=True)
        for case in CASES.values():
            if case.name.startswith(tuple(options.cases or [""])):
                try:
                    ours, *peers = race(case, os.path.abspath(options.peer_python), options.repeats)
                except FileNotFoundError as error:
                    print(f"{case.name} is left out: {error}", file=sys.stderr)
                    continue
                write([case.title, *_cells(ours, "")])
                for peer in peers:
                    write(["", *_cells(peer, f"{peer.seconds / ours.seconds:.1f}×")])


def _cells(entry: Entry, lead: str) -> list[str]:
    quality = ", ".join(f"{name} {value:.4g}" for name, value in entry.scores.items())
    memory = f"{entry.peak / 1e9:.2f} GB"
    return [entry.name, _median(entry.warm), lead, _median([entry.first]), _median(entry.from_numpy), memory, quality]


def _median(seconds: list[float]) -> str:
    return f"{np.median(seconds):.3g} s" if seconds else ""


if __name__ == "__main__":
    main()

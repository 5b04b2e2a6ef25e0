"""Runs the contestants of a case in turn, each in a process of its own."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.case import Case

_SETTLE_SECONDS = 0.3  # for the last contestant's idle threads to stop spinning
_SLOW_SECONDS = 30  # a peer slower than this is timed once
_SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclasses.dataclass
class Entry:
    """What was measured of one contestant."""

    name: str
    first: float = np.nan
    warm: list[float] = dataclasses.field(default_factory=list)
    from_numpy: list[float] = dataclasses.field(default_factory=list)
    peak: float = np.nan
    scores: dict[str, float] = dataclasses.field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """The median warm call, or the first call if it was the only one."""
        return float(np.median(self.warm or [self.first]))


def race(case: Case, peer_python: str, repeats: int) -> list[Entry]:
    """Time and score dimred, and each peer that `peer_python` has."""
    inputs = case.data()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        np.savez(folder / "inputs.npz", **inputs)
        running = {}
        for index, contestant in enumerate(case.contestants):
            worker = stack.enter_context(_start(peer_python if index else sys.executable, case, index, folder))
            if missing := _reply(worker).get("missing"):
                print(f"{case.name}: {contestant.name} is left out, because {missing} is missing.", file=sys.stderr)
            else:
                running[index] = worker, Entry(contestant.name)

        for worker, entry in running.values():
            entry.first = _run(worker, entry, "native")
        for _ in range(repeats):
            for index, (worker, entry) in running.items():
                if index == 0 or entry.first < _SLOW_SECONDS:
                    entry.warm.append(_run(worker, entry, "native"))
                if index == 0:
                    entry.from_numpy.append(_run(worker, entry, "numpy"))

        score = case.scorer(**inputs)
        for index, (_, entry) in running.items():
            entry.scores = score(np.load(folder / f"{index}.npy"))
    return [entry for _, entry in running.values()]


def _start(python: str, case: Case, index: int, folder: Path) -> subprocess.Popen[str]:
    environment = {name: value for name, value in os.environ.items() if name not in _SLOWING_VARIABLES}
    environment["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    command = [python, "-m", "benchmarks.worker", case.name, str(index), str(folder)]
    root = Path(__file__).parents[1]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment, cwd=root
    )


def _run(worker: subprocess.Popen[str], entry: Entry, source: str) -> float:
    time.sleep(_SETTLE_SECONDS)
    print(source, file=worker.stdin, flush=True)
    reply = _reply(worker)
    entry.peak = reply["peak"]
    return reply["seconds"]


def _reply(worker: subprocess.Popen[str]) -> dict[str, float]:
    line = worker.stdout.readline()
    if not line:
        raise RuntimeError(f"{' '.join(worker.args)} failed; its error is above.")
    return json.loads(line)

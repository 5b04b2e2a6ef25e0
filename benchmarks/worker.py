"""One contestant in a process of its own, which runs its job once for each line that it reads."""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES


def serve(case_name: str, index: int, folder: Path) -> None:
    """Answer `native` and `numpy` with the seconds taken and the peak memory, and save each output in `folder`."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    contestant = CASES[case_name].contestants[index]
    try:
        job = contestant.load()
    except ModuleNotFoundError as error:
        print(json.dumps({"missing": error.name}), file=replies)
        return
    inputs = {"numpy": dict(np.load(folder / "inputs.npz"))}
    inputs["native"] = {name: contestant.to_native(array) for name, array in inputs["numpy"].items()}
    inputs = {source: contestant.prepare(**inputs[source]) for source in (inputs if index == 0 else ["native"])}
    print("{}", file=replies)
    for line in sys.stdin:
        started = time.perf_counter()
        result = job(**inputs[line.strip()])
        seconds = time.perf_counter() - started
        np.save(folder / f"{index}.npy", np.asarray(contestant.output(result)))
        del result
        print(json.dumps({"seconds": seconds, "peak": _peak_bytes()}), file=replies)


def _peak_bytes() -> float:
    # Not getrusage, whose peak starts from that of the parent process.
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else float("nan")


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))

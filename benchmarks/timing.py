"""Warm timings within one process, and the rows of a table of them."""

import statistics
import time
from collections.abc import Callable
from typing import Any

_SECONDS = 0.3  # spent on each call, at least
_SETTLE_SECONDS = 0.15  # for another library's idle threads to stop spinning


def milliseconds(call: Callable[[], Any], n_items: int = 1) -> str:
    """The median time of some warm calls, for each of their items, to three digits."""
    call()
    time.sleep(_SETTLE_SECONDS)
    seconds: list[float] = []
    while sum(seconds) < _SECONDS:
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return f"{float(f'{1000 * statistics.median(seconds) / n_items:.3g}'):,g}"


def write_row(cells: list[str], header: bool = False, **options: Any) -> None:
    """Print a row of a Markdown table."""
    for row in [cells, ["---"] * len(cells)] if header else [cells]:
        print(f"| {' | '.join(row)} |", flush=True, **options)

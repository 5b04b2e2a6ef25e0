"""The command line that the examples share."""

import argparse
import inspect
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure


def run(draw: Callable[[Figure], None], arguments: list[str] | None = None) -> None:
    """The command line of an example that draws one figure."""
    module = inspect.getmodule(draw)
    parser = argparse.ArgumentParser(description=module.__doc__)
    parser.add_argument("--output", type=Path, default=Path(f"{Path(module.__file__).stem}.png"))
    output, figure = parser.parse_args(arguments).output, Figure(figsize=(10, 5), layout="constrained")
    draw(figure)
    save(figure, output)


def save(figure: Figure, path: Path) -> None:
    """Write a figure, and say where."""
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}")

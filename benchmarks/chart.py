"""A chart of dimred's lead over the fastest peer in each job of a table."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import LogLocator, NullLocator


def leads(table: str) -> dict[str, tuple[float, str]]:
    """For each job with a peer, the least lead and whose it is."""
    found: dict[str, tuple[float, str]] = {}
    job = ""
    for line in table.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) > 3:
            job = cells[0] or job
            if cells[3].endswith("×"):
                entry = float(cells[3][:-1]), cells[1]
                found[job] = min(entry, found.get(job, entry))
    return found


def main(arguments: list[str] | None = None) -> None:
    """Draw the chart of the table that the arguments name."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("table", type=Path, help="a Markdown file with the table of `python -m benchmarks`")
    parser.add_argument("picture", type=Path)
    options = parser.parse_args(arguments)
    ranked = sorted(leads(options.table.read_text("utf-8")).items(), key=lambda item: item[1])
    figure, ax = plt.subplots(figsize=(9, 1 + 0.25 * len(ranked)), layout="constrained")
    for job, (lead, name) in ranked:
        ax.barh(job, lead - 1, left=1, color="#0072b2" if lead >= 2 else "#999999" if lead >= 1 else "#d55e00")
        ax.text(1.04 * max(lead, 2), job, f"{lead:.1f}× {name}", va="center", fontsize=8)
    ax.axvline(2, color="black", linestyle=":", linewidth=1)
    ax.set(xscale="log", xlabel="the fastest peer's time over dimred's")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
    ax.margins(x=0.25, y=0.01)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()

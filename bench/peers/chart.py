"""Draws each peer's speed relative to Tilewave's, a line for each model."""

from pathlib import Path
from statistics import median

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from peers.report import Figures, grid, timed
from peers.rows import PEERS

# Okabe and Ito's colours, each with a shape of its own.
STYLES = [("#000000", "o"), ("#0072b2", "s"), ("#009e73", "^"), ("#d55e00", "D"), ("#cc79a7", "v")]
TICKS = [0.25, 0.5, 1, 2, 4, 10, 20, 50, 100, 200, 500]
SETTINGS = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "speed"}


def draw(figures: Figures, path: Path) -> None:
    rows = list(figures["rows"].values())
    matplotlib.rcParams.update(SETTINGS)  # type: ignore[arg-type]
    figure = Figure(figsize=(8, 1.5 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for index, (peer, (colour, marker)) in enumerate(zip(PEERS, STYLES, strict=True)):
        places = [y + 0.1 * (index - 2) for y, row in enumerate(rows) if peer in timed(row)]
        ratios = [timed(row)[peer]["ratios"] for row in rows if peer in timed(row)]
        if ratios:
            axes.hlines(places, list(map(min, ratios)), list(map(max, ratios)), colour, linewidth=0.8)
            axes.plot(list(map(median, ratios)), places, marker, color=colour, markersize=4.5, label=PEERS[peer])
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    left, right = axes.get_xlim()
    axes.set_xticks(TICKS, [f"{tick}×" for tick in TICKS])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(min(left, 0.8), max(right, 2)), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(
        f"Tilewave's speed over the peer's, on {figures['threads']} threads of {figures['processor']}\n"
        "Median and range of the rounds. A peer that cannot express a model has no mark."
    )
    axes.set_yticks(range(len(rows)), [f"{row['title']}, {grid(row)}" for row in rows])
    rates = axes.secondary_yaxis("right")
    rates.set_ticks(range(len(rows)), [f"{median(row['rates']) / 1e9:#.3g}" for row in rows])
    rates.set_ylabel("Tilewave's billion cell updates a second")
    for y in range(0, len(rows), 2):
        axes.axhspan(y - 0.5, y + 0.5, color="#f0f0f0", linewidth=0, zorder=0)
    axes.grid(axis="x", color="#d0d0d0", linewidth=0.5)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    rates.tick_params(length=0)
    if any(map(timed, rows)):
        figure.legend(loc="outside upper center", ncols=len(PEERS), frameon=False, handletextpad=0)
    figure.savefig(path, metadata={"Date": None})

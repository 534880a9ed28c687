"""The figures of a run as JSON, and as lines of a Markdown table."""

import json
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from harness import Bench, spread
from peers.rows import MODELS, PEERS

FORMAT = 1
PACKAGES = {"devito": "devito", "jax": "jax", "pystencils": "pystencils", "pde": "py-pde"}
Figures = dict[str, Any]

LEGEND = """\
Rates are million cell updates a second. Each peer has its rate, and then Tilewave's over it: the median of the rounds,
with the range for the fastest peer. "Peak" is Tilewave's share of the processor's arithmetic. "Sweep" is its rate over
the limit of any program that moves each field to and from memory once a step, at the speed of STREAM triad.
"""
COLUMNS = ["Row", "Grid", "Tilewave", "Peak", "Sweep", *PEERS.values(), "Over the fastest", "Goals"]


def begin(bench: Bench, peers: Sequence[str]) -> Figures:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "format": FORMAT,
        "processor": processor[1] if processor else platform.machine(),
        "threads": bench.threads,
        "shrink": bench.shrink,
        "versions": {package: version(package) for peer, package in PACKAGES.items() if peer in peers},
        "machine": json.loads(bench.execute(bench.binary, "bench", "--threads", bench.threads, "--json").stdout),
        "rows": {},
    }


def load(path: Path) -> Figures:
    try:
        figures: Figures = json.loads(path.read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {path}: {error}")
    if not isinstance(figures, dict) or figures.get("format") != FORMAT:
        sys.exit(f"{path} does not hold this benchmark's figures in format {FORMAT}")
    return figures


def take_over(figures: Figures, path: Path) -> None:
    earlier = load(path)
    for key in ["processor", "threads", "shrink"]:
        if earlier[key] != figures[key]:
            sys.exit(f"cannot merge into {path}: its {key} is {earlier[key]}, and this run's is {figures[key]}")
    figures["rows"], figures["versions"] = earlier["rows"], earlier["versions"] | figures["versions"]


def record(figures: Figures, name: str, row: Figures, path: Path) -> None:
    """Peers that this run left out keep their earlier rates and ratios."""
    machine, rate = figures["machine"], median(row["rates"])
    row["share_of_peak"] = rate * row["flops_per_cell"] / machine["flops_per_second"][row["precision"]]
    row["share_of_triad"] = rate * row["sweep_bytes_per_cell"] / machine["bytes_per_second"]["triad"]
    earlier = figures["rows"].get(name, {})
    kept = earlier["peers"] if earlier.get("shape") == row["shape"] else {}
    rows = figures["rows"] | {name: row | {"peers": kept | row["peers"]}}
    figures["rows"] = {name: rows[name] for name in MODELS if name in rows}
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))
    part = path.with_suffix(".part")
    part.write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    part.replace(path)


def grid(row: Figures) -> str:
    return f"{row['shape'][0]}{'²³'[len(row['shape']) - 2]} {row['precision']}"


def timed(row: Figures) -> dict[str, Figures]:
    return {peer: entry for peer, entry in row["peers"].items() if "ratios" in entry}


def peer_cell(entry: Mapping[str, Any]) -> str:
    if "ratios" in entry:
        return f"{median(entry['rates']) / 1e6:,.0f}, {median(entry['ratios']):.2f}×"
    return "DISAGREES" if "disagrees" in entry else "absent" if entry else ""


def table_line(name: str, row: Figures) -> str:
    ratios = {peer: median(entry["ratios"]) for peer, entry in timed(row).items()}
    cells = [name, grid(row), f"{median(row['rates']) / 1e6:,.0f}"]
    cells += [f"{row['share_of_peak']:.0%}", f"{row['share_of_triad']:.2f}×"]
    cells += [peer_cell(row["peers"].get(peer, {})) for peer in PEERS]
    goals = dict.fromkeys(ratios, 1) | {"plain": row["goal"] or 1}
    missed = [f"{goals[peer]}× {peer}" for peer, ratio in ratios.items() if ratio < goals[peer]]
    if ratios:
        fastest = min(ratios, key=ratios.__getitem__)
        cells += [spread(row["peers"][fastest]["ratios"]), "MISSED " + ", ".join(missed) if missed else "met"]
    return "| " + " | ".join(cells + [""] * (len(COLUMNS) - len(cells))) + " |"


def absences(rows: Mapping[str, Figures]) -> list[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for name, row in rows.items():
        for peer, entry in row["peers"].items():
            if "absent" in entry:
                names.setdefault((peer, entry["absent"]), []).append(name)
    return [f"{PEERS[peer]} is absent from {', '.join(some)}: {reason}." for (peer, reason), some in names.items()]

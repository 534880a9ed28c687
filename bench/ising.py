"""Time `tilewave ising` against a plain loop with a byte to a spin, and measure its memory."""

import sys

from harness import Bench, Finished, Row, main

TEMPERATURE = 3  # where both sides reach equilibrium in a few dozen sweeps
PLAIN_SWEEPS = 100


def simulate(bench: Bench, size: int, warmup: int, sweeps: int, *options: object) -> Finished:
    run = ["--size", size, "--temperature", TEMPERATURE, "--warmup", warmup, "--sweeps", sweeps]
    return bench.execute(bench.binary, "ising", *run, "--threads", bench.threads, "--json", "--quiet", *options)


def against_plain(side: int, sweeps: int, goal: str, *options: object) -> Row:
    def measure(bench: Bench) -> tuple[float, float]:
        size = bench.side(side) // 2 * 2
        ours = simulate(bench, size, 100, sweeps, *options)
        plain = bench.execute(bench.compile("ising_plain"), size, TEMPERATURE, PLAIN_SWEEPS)
        # The plain loop gives the energy of one lattice, which strays by about 1.9 / size.
        if not abs(ours.summary("energy") - plain.summary("energy")) < 10 / size:
            sys.exit(f"the energies differ: {ours.summary('energy')} and {plain.summary('energy')}")
        return ours.summary("flips_per_ns"), plain.summary("flips_per_ns")

    return Row(measure, "flips/ns", "plain Metropolis loop", goal)


def memory(bench: Bench) -> tuple[float]:
    """So few sweeps draw a warning, which is of no account here."""
    size = bench.side(65536) // 2 * 2
    return (8 * simulate(bench, size, 0, 4).peak_bytes / size**2,)


ROWS = {
    "metropolis": against_plain(4096, 3000, "15x"),
    "heat-bath": against_plain(4096, 3000, "", "--method", "heat-bath"),
    "memory": Row(memory, "bits a spin at size 65536", "", "at most 1.2"),
}

if __name__ == "__main__":
    main(__doc__, ROWS)

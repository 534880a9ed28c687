"""Time `tilewave mimo detect` against a plain GEMM and search, on 64 x 64 channels with 16-QAM at four levels."""

import json
import os
import shlex
import sys

import numpy as np

from harness import MODELS, Bench, Row, main

ANTENNAS = 64
VECTORS = 2000
AMPLITUDES = np.array([[1, 3], [-1, -3]]) / np.sqrt(10)
POINTS = np.array([complex(AMPLITUDES[m >> 3, m >> 1 & 1], AMPLITUDES[m >> 2 & 1, m & 1]) for m in range(16)])


def write_inputs(bench: Bench, vectors: int, noise: float) -> None:
    random = np.random.default_rng(0)
    drawn = random.standard_normal((vectors, ANTENNAS + 1, 2 * ANTENNAS), np.float32).view(np.complex64)
    drawn *= np.sqrt(0.5)
    channel, signal = drawn[:, :-1], drawn[:, -1]
    signal *= np.sqrt(noise)
    signal += np.einsum("vij,vj->vi", channel, random.choice(POINTS.astype(np.complex64), (vectors, ANTENNAS)))
    np.save(bench.folder / "H.npy", channel)
    np.save(bench.folder / "y.npy", signal)
    (bench.folder / "input").write_bytes(POINTS.astype(np.complex64).tobytes() + drawn.tobytes())


def against_plain(snr_db: float, goal: str) -> Row:
    def measure(bench: Bench) -> tuple[float, float]:
        vectors, noise = bench.side(VECTORS), ANTENNAS / 10 ** (snr_db / 10)
        write_inputs(bench, vectors, noise)
        program = bench.folder / "mimo_plain"
        if not program.exists():
            flags = ["-O3", "-march=native", "-fcx-limited-range", "-fopenmp", "-o", program]
            bench.execute(
                *shlex.split(os.environ.get("CC", "cc")), *flags, MODELS / "mimo_plain.c", "-lopenblas", "-lm"
            )
        options = ["--qam", 16, "--noise", noise, "--levels", 4, "--threads", bench.threads, "--json", "--quiet"]
        ours = bench.execute(bench.binary, "mimo", "detect", "H.npy", "y.npy", "--out", "s.npy", *options)
        plain = bench.execute(program, ANTENNAS, vectors, noise, "input")

        # The baseline works in f32, so now and then it sorts two nearly equal columns the other way.
        theirs = np.reshape(json.loads(plain.stdout)["symbols"], (vectors, ANTENNAS))
        differing = int((np.load(bench.folder / "s.npy") != theirs).any(axis=1).sum())
        if differing > 1 + vectors // 50:
            sys.exit(f"the symbols differ in {differing} of {vectors} vectors")
        return ours.summary("vectors_per_second"), plain.summary("vectors_per_second")

    return Row(measure, "vectors/s", "sgemm and search", goal)


# The search prunes less as the noise grows.
ROWS = {"24dB": against_plain(24, "5x"), "12dB": against_plain(12, "")}

if __name__ == "__main__":
    main(__doc__, ROWS)

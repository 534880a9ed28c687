"""Reproduce the published answers for the Meuse zinc and Argo temperature data, which are not part of Tilewave.

The folder holds meuse_zinc.csv (x, y, zinc: from the R package sp) and argo2016_temp100.csv (latitude, longitude,
temperature: the Argo program, from the R package GpGp). The answers come from dense Cholesky in double precision.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

MEUSE_MEAN = 5.885775852174997
# variance, range, smoothness, nugget: loglik, log-determinant, quadratic form
MEUSE = {
    (0.6, 300, 0.5, 0): (-107.7008382032, -190.6292763302, 121.1600074431),
    (0.6, 300, 0.5, 0.05): (-113.2576567369, -158.1009111505, 99.7452793310),
    (0.6, 200, 1.5, 0.05): (-102.1928609028, -259.3233258428, 178.8381023550),
    (0.6, 250, 0.8, 0.05): (-105.0773895756, -198.0558205785, 123.3396544363),
}
# The same, and then the test set's mean squared error, and its first mean and variance.
ARGO = {
    ("great-circle", 50, 10000, 0.5, 1): (
        -8111.46992755,
        3735.41426470,
        5034.93408611,
        1.75046839,
        12.80912885,
        1.03198225,
    ),
    ("chord", 50, 1500, 1.5, 1.5): (-8272.15919091, 3326.22145508, 5765.50542245, 1.77369526, 12.78901096, 0.28953202),
}
PARAMETERS = ("variance", "range", "smoothness", "nugget")
PARTS = ("loglik", "log_determinant", "quadratic_form")


class Check:
    def __init__(self, binary, folder):
        self.binary, self.folder, self.misses = binary, folder, 0

    def save(self, name, rows):
        np.savetxt(self.folder / name, rows, delimiter=",")

    def gp(self, *words, theta=()):
        model = [word for name, value in zip(PARAMETERS, theta, strict=False) for word in (f"--{name}", value)]
        command = [self.binary, "gp", *map(str, [*words, *model]), "--json", "--quiet"]
        return json.loads(subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, check=True).stdout)

    def compare(self, label, found, expected, allowed):
        worst = np.abs(np.subtract(found, expected)).max()
        self.misses += not worst <= allowed
        verdict = "ok  " if worst <= allowed else "MISS"
        print(f"{verdict} {label}: {' '.join(f'{x:.10g}' for x in found)}; off by {worst:.1e}, allowed {allowed:g}")


def check_meuse(check, data):
    sites = np.genfromtxt(data / "meuse_zinc.csv", delimiter=",")[-155:]
    sites[:, 2] = np.log(sites[:, 2]) - MEUSE_MEAN
    check.save("meuse.csv", sites)
    check.save("points.csv", [[179500, 331000], [180500, 332500]])
    for theta, expected in MEUSE.items():
        found = check.gp("loglik", "meuse.csv", "--mean", 0, theta=theta)
        check.compare(f"Meuse {theta}", [found[part] for part in PARTS], expected, 1e-9)
    found = check.gp("predict", "meuse.csv", "--mean", 0, "--at", "points.csv", theta=(0.6, 250, 0.8, 0.05))
    check.compare(
        "Meuse kriging", found["means"] + found["variances"], [0.1028134, 0.8431347, 0.1916509, 0.0743023], 1e-7
    )
    for start in [(), (0.6, 200, 1.5, 0.05)]:
        found = check.gp("fit", "meuse.csv", "--mean", 0, theta=start)
        check.compare(
            f"Meuse fit from {start}, {found['evaluations']} evaluations", [found["loglik"]], [-97.8550425], 1e-6
        )
        ratios = np.divide([found[name] for name in PARAMETERS], [1.9045, 710.0, 1.1024, 0.08641])
        check.compare("  parameters over the reference's", ratios, 1, 2e-3)


def check_argo(check, data):
    sites = np.genfromtxt(data / "argo2016_temp100.csv", delimiter=",")[-32436:]
    check.save("train.csv", sites[::8])
    check.save("test.csv", sites[4::8][:500])
    for (distance, *theta), expected in ARGO.items():
        for tolerance, allowed, allowed_in_kriging in [(1e-7, 1e-2, 1e-4), (1e-13, 1e-7, 1e-7)]:
            options = ["--at", "test.csv", "--mean", 16, "--distance", distance, "--tolerance", tolerance]
            found = check.gp("predict", "train.csv", *options, theta=theta)
            label = f"Argo {distance} at {tolerance:g}, ranks {found['mean_rank']:.1f} to {found['largest_rank']}"
            check.compare(label, [found[part] for part in PARTS], expected[:3], allowed)
            kriged = [found["mean_squared_error"], found["means"][0], found["variances"][0]]
            check.compare("  kriging", kriged, expected[3:], allowed_in_kriging)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--binary", type=Path, default=Path(__file__).resolve().parents[2] / "build/tilewave")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        check = Check(options.binary.resolve(), Path(folder))
        check_meuse(check, options.data)
        check_argo(check, options.data)
    sys.exit(check.misses > 0)


if __name__ == "__main__":
    main()

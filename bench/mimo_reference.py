"""Check `tilewave mimo detect` against reference answers on measured Wi-Fi channels.

The folder holds wifi_channels.npy (3 x 2 channels of an Intel 5300, from the csiread project, copyright 2018 Hecheng
Su, MIT licence), and simulated 16-QAM traffic at N0 = 0.02: wifi_sent.npy, wifi_received.npy, and wifi_ml.npy, the
decisions of a brute-force search.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

# The options, the symbols to compare with, and how many of the 25920 bits must differ from them.
CHECKS = [
    ("--plain --levels 2", "wifi_ml.npy", 0),
    ("--plain --levels 2", "wifi_sent.npy", 55),
    ("--mmse", "wifi_sent.npy", 1182),
    ("--plain --levels 1", "wifi_sent.npy", 1583),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--binary", type=Path, default=Path(__file__).resolve().parents[1] / "build/tilewave")
    options = parser.parse_args()
    command = [options.binary.resolve(), "mimo", "detect", "wifi_channels.npy", "wifi_received.npy", "--json"]
    failed = False
    for detector, symbols, expected in CHECKS:
        words = [*command, "--qam", "16", "--noise", "0.02", "--sent", symbols, *detector.split()]
        output = subprocess.run(words, cwd=options.data, stdout=subprocess.PIPE, check=True).stdout
        found = json.loads(output)["bit_errors"]
        print(f"{detector:20} {found:5} bits differ from {symbols}; the reference is {expected}")
        failed |= found != expected
    sys.exit("the answers differ from the reference" if failed else 0)


if __name__ == "__main__":
    main()

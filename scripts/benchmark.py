"""Time fcmseg beside its peers, in one run, and print Markdown tables.

    python scripts/benchmark.py [SUITE[.PART] ...] [--data FOLDER]

Needs the `bench` extra. The suites `batch`, `recipes` and `family` read public images from
FOLDER; see docs/benchmarks.md. With no suite named, all that can run do.
"""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

import fcmseg

SUITES = ("core", "breadth", "interfaces", "suggest", "chunked", "batch", "recipes", "family")
NEED_DATA = {"batch", "recipes", "family"}


def print_table(rows):
    print("| case | fcmseg | peer | its figure | ratio |\n|---|--:|---|--:|--:|")
    for case, ours, name, peer, ratio in rows:
        print(f"| {case} | {ours:.3g} | {name} | {peer:.4g} | {ratio:.3g} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE[.PART]", help=", ".join(SUITES))
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    possible = [suite for suite in SUITES if arguments.data or suite not in NEED_DATA]
    wanted = [name.partition(".")[::2] for name in arguments.suites or possible]
    if others := {suite for suite, _ in wanted} - set(possible):
        parser.error(f"no such suite, or it needs --data: {', '.join(others)}")
    sys.path.insert(0, str(Path(__file__).with_name("benchmarks")))
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    for suite, name in wanted:
        module = importlib.import_module(suite)
        for part in [getattr(module, name)] if name else module.PARTS:
            print(f"\n## {suite}.{part.__name__}\n")
            print_table(part(arguments.data) if suite in NEED_DATA else part())


if __name__ == "__main__":
    main()

"""Time fcmseg beside its peers, in one run, and print Markdown tables.

    python scripts/benchmark.py [SUITE ...] [--data FOLDER]

Needs the `bench` extra. The suites `batch` and `family` read public images from FOLDER; see
docs/benchmarks.md.
"""

import argparse
import importlib
import sys
from pathlib import Path

SUITES = ("core", "breadth", "batch", "family", "suggest", "chunked")


def print_table(rows):
    print("| case | fcmseg | peer | its figure | ratio |\n|---|--:|---|--:|--:|")
    for case, ours, name, peer, ratio in rows:
        print(f"| {case} | {ours:.3g} | {name} | {peer:.4g} | {ratio:.4g} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    suites = arguments.suites or (SUITES if arguments.data else SUITES[:2])
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if arguments.data is None and {"batch", "family"} & set(suites):
        parser.error("batch and family need --data")
    sys.path.insert(0, str(Path(__file__).with_name("benchmarks")))
    for suite in suites:
        print(f"\n## {suite}\n")
        print_table(importlib.import_module(suite).run(arguments.data))


if __name__ == "__main__":
    main()

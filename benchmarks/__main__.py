"""Runs the benchmark rows and prints each as it ends. Exits with 1 if a target is missed."""

import argparse
import importlib
import os
import pkgutil
import sys

import benchmarks


def main() -> int:
    """Run the rows that the command line selects."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only rows whose name contains one of these")
    parser.add_argument("--rounds", type=int, default=15, help="turns per side (default: 15)")
    parser.add_argument("--list", action="store_true", help="print the rows' names and stop")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2, to give a spread")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    rows = {
        f"{module.name}: {row.title}": row
        for module in pkgutil.iter_modules(benchmarks.__path__)
        if module.name != "__main__"
        for row in getattr(importlib.import_module(f"benchmarks.{module.name}"), "ROWS", ())
    }
    names = [name for name in rows if any(word in name for word in options.words or [""])]
    if not names:
        parser.error("no row has such a name; see --list")
    missed = 0
    for name in names:
        if options.list:
            print(name)
            continue
        result = rows[name].run(options.rounds)
        missed += result.met is False
        verdict = {True: "met   ", False: "MISSED", None: "      "}[result.met]
        print(f"{verdict} {name}\n         {result.text}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

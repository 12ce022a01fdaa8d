"""Prints how each realistic logging function fares under `@function`."""

import argparse
import gc
import sys

from tests.realistic.cases import all_cases
from tests.realistic.running import CALLS, ENOUGH, compare


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.realistic", description=__doc__)
    parser.add_argument("name", nargs="?", default="", help="run only names that contain this")
    parser.add_argument("--calls", type=int, default=CALLS, help="calls of each function")
    options = parser.parse_args()
    cases = [case for case in all_cases() if options.name in case.name]
    if not cases:
        parser.error(f"no function's name contains {options.name!r}")
    print(f"{'function':32} {'agrees':8} replayed  speed-up: median call, all calls")
    gc.freeze()  # A collection that walks PyTorch and JAX would take longer than a whole case.
    agreeing = replayed = 0
    for case in cases:
        compare(case, 10)  # Or the first run would pay for imports and for what JAX compiles.
        outcome = compare(case, options.calls)
        verdict = f"NO: {', '.join(outcome.differences)}" if outcome.differences else "yes"
        speed = f"{outcome.speed_up:21.2f}x {outcome.overall:9.2f}x"
        print(f"{case.name:32} {verdict:8} {outcome.replayed:8.1%} {speed}")
        for cause in outcome.causes[:3]:
            print(f"    plain: {cause}")
        agreeing += not outcome.differences
        replayed += outcome.replayed >= ENOUGH
    print(
        f"Of {len(cases)}, {agreeing} agree and {replayed} replay at least {ENOUGH:.0%} of calls."
    )
    return int(agreeing < len(cases))


if __name__ == "__main__":
    sys.exit(main())

"""`make soak`: many random histories. A failure prints its seed, and `--seed` replays it."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.scenarios import random_history
from tests.simulation.stores import table_definitions
from tests.support.world import paused_stack

SIZE = 50


def soak(seeds):
    tally = Counter()
    with paused_stack() as deployment:
        tables = table_definitions(deployment)
        for seed in seeds:
            try:
                run, found = random_history(deployment, tables, seed, SIZE)
                tally.update(
                    tasks=len(run.partner.tasks),
                    crawls=len(run.receipts),
                    faults=len(run.faults.injected),
                )
            except Exception as error:
                found = [repr(error)]
            if found:
                tally.update(failures=1)
                print(f"seed {seed} failed:", *found, sep="\n  ", flush=True)
    return tally


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="tasks, and as many crawls")
    parser.add_argument("--seed", type=int, help="run this history alone")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    asked = parser.parse_args()
    seeds = range(asked.count // SIZE) if asked.seed is None else [asked.seed]
    shares = [
        share for start in range(asked.processes) if (share := seeds[start :: asked.processes])
    ]
    with ProcessPoolExecutor(len(shares)) as pool:
        tally = sum(pool.map(soak, shares), Counter())
    print(
        ", ".join(f"{tally[name]:,} {name}" for name in ("tasks", "crawls", "faults", "failures"))
    )
    sys.exit(bool(tally["failures"]))


if __name__ == "__main__":
    main()

"""Simulated jobs under the template's redrive policy and retention, with every kind of fault."""

import argparse
import logging
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from bench.table import print_table
from tests.simulation.backlog import DAY, Backlog, Faults

PAUSES = [3, 15]  # days


def simulate(jobs: int, days: int) -> dict[str, float]:
    logging.disable()
    world = Backlog(jobs, Faults(pause=days * DAY), concurrency=4)
    world.play(20 * DAY)
    return world.outcome() | {
        "most calls in a minute (60 allowed, and 1 of burst)": world.busiest(60)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    jobs = parser.parse_args().jobs
    with ProcessPoolExecutor() as pool:
        short, long = pool.map(partial(simulate, jobs), PAUSES)
    rows = [[name.capitalize(), f"{short[name]:,}", f"{long[name]:,}"] for name in short]
    print_table(f"{jobs:,} jobs", ["", *(f"Paused for {days} days" for days in PAUSES)], rows)
    if short["lost"] or short["healthy jobs dead-lettered"] or long["lost"]:
        raise SystemExit("Sluice broke a promise.")


if __name__ == "__main__":
    main()

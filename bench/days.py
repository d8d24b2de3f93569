"""The watchdog over simulated days, healthy and faulty."""

import argparse
import logging
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from bench.table import print_table
from tests.simulation.days import HEALTHY, THRESHOLDS, Day


def simulate(kind: str, seed: int) -> tuple[int, int | None]:
    """Returns the number of false alarms, and how many minutes late the fault was found."""
    logging.disable()
    day = Day(kind, seed).play()
    alarms = [at for at, t in zip(day.notified_at, day.titles, strict=True) if "Resolved" not in t]
    is_found = kind in THRESHOLDS and alarms and alarms[0] >= day.fault_at
    return len(alarms) - bool(is_found), day.minutes_late if is_found else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=50, help="of each kind")
    days, rows, is_sound = parser.parse_args().days, [], True
    for kind in [*HEALTHY, *THRESHOLDS]:
        with ProcessPoolExecutor() as pool:
            results = list(pool.map(partial(simulate, kind), range(days)))
        false, late = sum(n for n, _ in results), [m for _, m in results if m is not None]
        found = [str(len(late)), f"{max(late):+} min"] if late else ["", ""]
        rows.append([kind.capitalize(), str(false), *found])
        is_sound &= not false and (kind in HEALTHY or (len(late) == days and max(late) <= 5))
    header = ["", "False alarms", "Found", "Latest, against its threshold"]
    print_table(f"{days} days of each kind", header, rows)
    if not is_sound:
        raise SystemExit("Sluice broke a promise.")


if __name__ == "__main__":
    main()

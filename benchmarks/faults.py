"""Injects seeded faults into generated flights, and checks that each contact is one object and each fault is a gap.

    python -m benchmarks.faults [--runs N] [--first-seed N] [--flights N] [--work DIR]

Run it from the repository's root. It exits with status 1 if a run fails. See tests/faults/fault_injection.py.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from tests.faults.fault_injection import RenderedFlight, build_flight


def run_benchmark(seeds: range, flight_count: int, directory: Path) -> Counter[str]:
    """Prints each failed run, and returns the totals."""
    flights = [RenderedFlight(build_flight(seeds.start + index), directory) for index in range(flight_count)]
    totals: Counter[str] = Counter()
    for seed in seeds:
        result = flights[seed % flight_count].run_with_faults(seed)
        if result.mixed_contacts:
            print(f"seed {seed}: objects by contact {result.mixed_contacts}", flush=True)
        if result.unreported_intervals_s:
            intervals = ", ".join(f"{start_s:.1f} to {end_s:.1f} s" for start_s, end_s in result.unreported_intervals_s)
            print(f"seed {seed}: not reported as a gap: {intervals}", flush=True)
        true_contacts = [objects for objects in result.objects_by_contact.values() if objects]
        totals.update(
            runs=1,
            runs_with_mixed_contact=int(bool(result.mixed_contacts)),
            runs_with_unreported_gap=int(bool(result.unreported_intervals_s)),
            detected_objects=len(result.detected_objects),
            objects_without_contact=len(result.detected_objects.difference(*true_contacts)),
            contacts_on_objects=len(true_contacts),
        )
    return totals


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--flights", type=int, default=4)
    parser.add_argument("--work", type=Path, default=Path("out/bench/faults"), help="the cache of rendered flights")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    totals = run_benchmark(range(args.first_seed, args.first_seed + args.runs), args.flights, args.work)
    print(", ".join(f"{key.replace('_', ' ')}: {count}" for key, count in totals.items()))
    sys.exit(int(bool(totals["runs_with_mixed_contact"] or totals["runs_with_unreported_gap"])))

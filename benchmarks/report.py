"""Measures the time and peak memory of a long mission's report.

    python benchmarks/report.py [HOURS]

The mission is generated: parallel sweeps, with a contact every 20 s and a gap every 5 minutes.
"""

import resource
import sys
import tempfile
import time
from copy import replace
from pathlib import Path

from page import generate_window_events

from seaspot.app.report import write_report
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.unsearched import UnsearchedReason

CONTACT_INTERVAL_WINDOWS, GAP_INTERVAL_WINDOWS = 40, 600


def write_mission(directory: Path, hours: float) -> None:
    create_store(directory)
    with open_store(directory) as store:
        for sequence in range(round(hours * 7200)):
            analyzed, *others = generate_window_events(sequence, int(sequence % CONTACT_INTERVAL_WINDOWS == 0))
            assert isinstance(analyzed, WindowAnalyzed)
            if sequence % GAP_INTERVAL_WINDOWS == 1:
                analyzed = WindowAnalyzed(replace(analyzed.window, unsearched_reason=UnsearchedReason.TOO_DARK))
            apply_events(store, [analyzed if analyzed.thumbnails else WindowAnalyzed(analyzed.window), *others])


def main(hours: float) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        write_mission(Path(temp_directory), hours)
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        size_mb = write_report(Path(temp_directory)).stat().st_size / 1e6
        wall_s, cpu_s = time.perf_counter() - wall_start, time.process_time() - cpu_start
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # kilobytes on Linux
    print(f"{hours:g} hours: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, peak {peak_mb:.0f} MB, report {size_mb:.1f} MB")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 3)

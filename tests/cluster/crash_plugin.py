"""A Beam plugin for tests: in each job, the first worker to write results then crashes, so they are written twice."""

import os

from apache_beam.io.filesystems import FileSystems

from seaspot.connectors.storage import filesystem

write_bytes = filesystem.write_bytes


def write_and_crash(path, content):
    write_bytes(path, content)
    if not FileSystems.exists(marker_path := f"{path.rpartition('/')[0]}/died"):
        write_bytes(marker_path, b"once")
        os._exit(1)


filesystem.write_bytes = write_and_crash

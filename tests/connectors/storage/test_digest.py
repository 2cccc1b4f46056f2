import random
from types import SimpleNamespace

import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from seaspot.connectors.storage.digest import compute_digest, read_local_ranges
from seaspot.connectors.storage.object_store import read_ranges


def test_compute_digest_reads_at_most_2_mib_of_a_large_video():
    requested = []
    compute_digest("a.mp4", 4 * 2**30, lambda _, ranges: requested.extend(ranges) or b"")
    assert sum(map(len, requested)) <= 2**21
    assert (requested[0].start, requested[-1].stop) == (0, 4 * 2**30)


@pytest.mark.parametrize(("name", "offset"), [("a.mp4", 0), ("a.mp4", 2_999_999), ("a.TIF", 100_000)])
def test_compute_digest_detects_a_changed_byte(tmp_path, name, offset):
    content, path = bytearray(random.Random(0).randbytes(3_000_000)), tmp_path / name
    path.write_bytes(content)
    digest = compute_digest(str(path), len(content), read_local_ranges)
    assert digest == compute_digest(str(path), len(content), read_ranges)
    content[offset] ^= 1
    path.write_bytes(content)
    assert compute_digest(str(path), len(content), read_local_ranges) != digest


def test_compute_digest_is_stable_across_versions():
    def read_pattern(_, ranges):
        return bytes(offset % 251 for byte_range in ranges for offset in byte_range)

    assert compute_digest("a.mp4", 200_000_000, read_pattern) == "200000000:3e1cb3d4ec1a08d5c8df1405b291906e"


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_bucket_object_has_the_local_digest_and_only_samples_are_downloaded(tmp_path, monkeypatch, scheme):
    pytest.importorskip("boto3" if scheme == "s3" else "google.cloud.storage")
    content, downloads = random.Random(0).randbytes(20_000_000), []
    (tmp_path / "a.mp4").write_bytes(content)

    def download(start, stop):
        downloads.append(content[start:stop])
        return downloads[-1]

    if scheme == "s3":
        from apache_beam.io.aws.clients.s3 import boto3_client

        client = SimpleNamespace(
            get_object_metadata=lambda _: SimpleNamespace(size=len(content)),
            get_range=lambda _, start, stop: download(start, stop),
        )
        monkeypatch.setattr(boto3_client, "Client", lambda options: client)
        monkeypatch.setattr(FileSystems, "_pipeline_options", PipelineOptions([]))
    else:
        from apache_beam.io.gcp import gcsfilesystem, gcsio

        blob = SimpleNamespace(size=len(content), download_as_bytes=lambda start, end, **_: download(start, end + 1))
        client = SimpleNamespace(bucket=lambda _: SimpleNamespace(blob=lambda _: blob))
        monkeypatch.setattr(gcsfilesystem.GCSFileSystem, "_gcsIO", lambda _: gcsio.GcsIO(storage_client=client))
    expected = compute_digest(str(tmp_path / "a.mp4"), len(content), read_local_ranges)
    assert compute_digest(f"{scheme}://bucket/a.mp4", len(content), read_ranges) == expected
    assert sum(map(len, downloads)) < 300_000

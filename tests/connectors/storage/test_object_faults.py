"""Scans a bucket in which some objects are forbidden or deleted, through the real clients and a loopback server."""

import http.server
import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlsplit

import cv2
import numpy as np
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from seaspot.connectors.storage.object_store import open_file

MODIFIED = "2026-01-01T00:00:00.000Z"


class BucketHandler(http.server.BaseHTTPRequestHandler):
    """Lists and serves `server.objects` as S3 and as GCS do. `server.get_status(name, is_content)` injects faults."""

    def do_GET(self):
        url = urlsplit(self.path)
        query, objects = parse_qs(url.query), self.server.objects
        name = unquote(re.sub(r"^(/download)?/storage/v1/b/sea(/o/?)?|^/sea/?", "", url.path))
        is_gcs = "/storage/v1/" in url.path
        if not name:
            names = [name for name in objects if name.startswith(query.get("prefix", [""])[0])]
            return self.send_content(200, self.list_gcs(names) if is_gcs else self.list_s3(names))
        is_content = query.get("alt") == ["media"] if is_gcs else self.command == "GET"
        if (status := self.server.get_status(name, is_content) if name in objects else 404) != 200:
            return self.send_content(status, b"")
        if is_gcs and not is_content:
            return self.send_content(200, json.dumps(self.describe_gcs(name)).encode())
        first, last = re.findall(r"(\d+)-(\d*)", self.headers.get("Range", "0-"))[0]
        part = objects[name][int(first) : int(last) + 1 if last else None]
        content_range = f"bytes {first}-{int(first) + len(part) - 1}/{len(objects[name])}"
        return self.send_content(200 if not is_content else 206 if part else 416, part, content_range)

    do_HEAD = do_GET

    def describe_gcs(self, name):
        return {"name": name, "bucket": "sea", "size": len(self.server.objects[name]), "updated": MODIFIED}

    def list_gcs(self, names):
        return json.dumps({"name": "sea", "items": list(map(self.describe_gcs, names))}).encode()

    def list_s3(self, names):
        entry = "<Contents><Key>{}</Key><Size>{}</Size><ETag>1</ETag><LastModified>{}</LastModified></Contents>"
        entries = "".join(entry.format(name, len(self.server.objects[name]), MODIFIED) for name in names)
        return f"<ListBucketResult><KeyCount>{len(names)}</KeyCount>{entries}</ListBucketResult>".encode()

    def send_content(self, status, content, content_range=""):
        self.send_response(status)
        headers = {"Content-Length": len(content), "ETag": 1, "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        for name, value in (headers | {"Content-Type": "binary", "Content-Range": content_range}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    def log_message(self, format, *args):
        pass


@pytest.fixture(params=["s3", "gs"])
def bucket(request, monkeypatch):
    pytest.importorskip("boto3" if request.param == "s3" else "google.cloud.storage")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), BucketHandler) as server:
        server.url, endpoint = f"{request.param}://sea/card", f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        monkeypatch.setattr(FileSystems, "_pipeline_options", PipelineOptions([]))
        if request.param == "gs":
            from apache_beam.io.gcp import gcsfilesystem, gcsio
            from google.auth.credentials import AnonymousCredentials
            from google.cloud import storage

            client = storage.Client("project", AnonymousCredentials(), client_options={"api_endpoint": endpoint})
            monkeypatch.setattr(gcsfilesystem.GCSFileSystem, "_gcsIO", lambda _: gcsio.GcsIO(storage_client=client))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def encode_photo(seed):
    return cv2.imencode(".jpg", np.random.default_rng(seed).integers(60, 120, (96, 128, 3), np.uint8))[1].tobytes()


def test_scan_reports_each_forbidden_or_deleted_object_as_a_gap(bucket, short_flight, scan):
    faults = {"forbidden": (403, False), "deleted": (404, False), "archived": (403, True), "expired": (404, True)}

    def get_status(name, is_content):
        status, has_metadata = faults.get(re.findall(r"(\w+)\.", name)[0], (200, True))
        return 200 if has_metadata and not is_content else status

    faulty = {f"card/{stem}.mp4": short_flight[0].read_bytes() for stem in faults}
    faulty |= {f"card/{stem}.jpg": encode_photo(seed) for seed, stem in enumerate(faults)}
    bucket.objects, bucket.get_status = dict(sorted((faulty | {"card/good.jpg": encode_photo(9)}).items())), get_status
    mission = scan(bucket.url)
    assert (mission.status, mission.summary["frames_analysed"]) == (3, 1)
    codes = {source.partition("sea/")[2]: code for source, code in mission.gap_codes_by_source.items()}
    assert {name: codes.get(name) for name in faulty} == dict.fromkeys(faulty, "unreadable")


def test_open_file_raises_os_error_for_an_object_that_is_deleted_while_open(bucket):
    bucket.objects, bucket.get_status = {"card/a.mp4": bytes(100)}, lambda *_: 200
    with open_file(f"{bucket.url}/a.mp4") as file:
        bucket.objects = {}
        with pytest.raises(FileNotFoundError):
            file.read(10)
    with pytest.raises(FileNotFoundError):
        open_file(f"{bucket.url}/a.mp4")

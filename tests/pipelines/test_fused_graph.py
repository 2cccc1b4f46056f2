"""Tests how the local runners overlap the windows of `DetectObjects`."""

import random
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass

import apache_beam as beam
import pytest

from seaspot.pipelines.runner import batch_pipeline, parse_options
from seaspot.pipelines.runners.bounded_runner import run_bounded_pipeline
from seaspot.pipelines.runners.fused_graph import MAX_PENDING_BYTES, MAX_PENDING_WINDOWS
from seaspot.transforms.detect_objects import DetectObjects


@dataclass
class FakeBatch:
    """Carries the test's callbacks, since Beam would copy those of a step."""

    index: int
    on_read: Callable
    on_detect: Callable
    on_store: Callable
    size_bytes: int


def call_back(batch, name):
    getattr(batch, name)(batch.index)
    return batch


class FakeDetectObjects(DetectObjects):
    def __init__(self):
        beam.PTransform.__init__(self)

    def expand(self, batches):
        return batches | beam.Map(call_back, "on_detect")


def run_batches(count, on_read=int, on_detect=int, on_store=int, size_bytes=1):
    pipeline = batch_pipeline(parse_options([]))
    source = beam.Create([None])
    batches = pipeline | source | "Read" >> beam.Map(call_back, "on_read")
    _ = batches | FakeDetectObjects() | "Store" >> beam.Map(call_back, "on_store")
    source.values = [FakeBatch(index, on_read, on_detect, on_store, size_bytes) for index in range(count)]
    run_bounded_pipeline(pipeline)


def test_run_bounded_pipeline_analyzes_windows_concurrently():
    barrier = threading.Barrier(MAX_PENDING_WINDOWS, timeout=30)
    run_batches(MAX_PENDING_WINDOWS, on_detect=lambda _: barrier.wait())
    assert not barrier.broken


@pytest.mark.parametrize(
    ("size_bytes", "max_pending_count"),
    [(1, MAX_PENDING_WINDOWS), (MAX_PENDING_BYTES // 2 + 1, 2), (MAX_PENDING_BYTES + 1, 1)],
)
def test_run_bounded_pipeline_stores_in_order_with_bounded_backlog(size_bytes, max_pending_count):
    delays_s = random.Random(0).choices([0, 0.001, 0.005], k=30)
    stored, pending_counts = [], []
    run_batches(
        len(delays_s),
        on_read=lambda index: pending_counts.append(index + 1 - len(stored)),
        on_detect=lambda index: time.sleep(delays_s[index]),
        on_store=lambda index: stored.append((index, threading.get_ident())),
        size_bytes=size_bytes,
    )
    assert stored == [(index, threading.get_ident()) for index in range(len(delays_s))]
    assert max(pending_counts) <= max_pending_count


@pytest.mark.parametrize("failing_step", ["on_read", "on_detect"])
def test_run_bounded_pipeline_stores_only_earlier_windows_and_reraises_failure(failing_step):
    stored = []
    with pytest.raises(ZeroDivisionError):
        run_batches(20, on_store=stored.append, **{failing_step: lambda index: 1 / (index - 5)})
    assert stored == list(range(5))
    assert not any(thread.name.startswith("detect") for thread in threading.enumerate())


def test_run_bounded_pipeline_releases_each_analyzed_window():
    references, live_counts = [], []

    class DiscardFrames(FakeDetectObjects):
        def expand(self, batches):
            return batches | beam.Map(lambda batch, name: getattr(batch, name), "index")

    def iter_batches():
        for index in range(2 * MAX_PENDING_WINDOWS):
            live_counts.append(sum(reference() is not None for reference in references))
            references.append(weakref.ref(batch := FakeBatch(index, int, int, int, MAX_PENDING_BYTES + 1)))
            yield batch

    pipeline, source = batch_pipeline(parse_options([])), beam.Create([None])
    _ = pipeline | source | DiscardFrames() | beam.Map(str)
    source.values = iter_batches()
    run_bounded_pipeline(pipeline)
    assert max(live_counts) <= 2  # the source's last, and one whose thread is still returning

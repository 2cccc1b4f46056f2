"""Decodes clips into frame batches."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import apache_beam as beam
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import PCollection

from ..connectors.media.decoder import decode_clip
from ..connectors.storage.object_store import open_file
from ..schemas.clip import Clip
from ..schemas.frame_batch import FrameBatch


class DecodeClips(beam.PTransform):
    """Outputs a `FrameBatch` for each window of each clip, with the sampled frames decoded."""

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.FlatMap(decode_with_prefetch)


def decode_with_prefetch(clip: Clip) -> Iterator[FrameBatch]:
    """Yields the clip's windows. The next one is decoded while the caller analyzes the current one."""
    batches = decode_clip(clip, open_file)
    with ThreadPoolExecutor(1, initializer=_lower_thread_priority) as executor:
        prefetched = executor.submit(next, batches, None)
        while batch := prefetched.result():
            prefetched = executor.submit(next, batches, None)
            Metrics.counter("seaspot", "frames_analysed").inc(len(batch.images))
            yield batch


def _lower_thread_priority() -> None:
    """Makes decoding use the time in which analysis needs only one core, instead of competing with it."""
    if sys.platform == "linux":  # elsewhere it would lower the whole process, not just this thread and the decoder's
        os.nice(10)

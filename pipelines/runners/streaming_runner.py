"""A Beam runner for one unbounded source and the ParDos after it, fused on this machine.

Beam's own local runners cannot do this: one waits for the source to end, and the other loads the models again for
every bundle, queues frames between all steps and frees no state. Only this package uses Beam's private classes.
"""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any

import apache_beam as beam
from apache_beam.metrics.execution import MetricResult, MetricsContainer
from apache_beam.metrics.metric import MetricResults
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState
from apache_beam.runners.worker import statesampler
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.counters import CounterFactory
from apache_beam.utils.timestamp import MAX_TIMESTAMP

from .fused_graph import FusedGraph

MAX_BUNDLE_SIZE = 16


class StreamingRunner(PipelineRunner):
    """A bundle is the elements that are ready. Their checkpoints are finalized once every step has finished with them.

    Start it with `pipeline.run(test_runner_api=False)`: a round trip through Beam's protos would expand the source.
    """

    def run_pipeline(self, pipeline: beam.Pipeline, options: Any) -> "StreamingResult":
        result = StreamingResult()
        Thread(target=result.run, args=(FusedGraph(pipeline), options), name="graph", daemon=True).start()
        return result


class StreamingResult(PipelineResult, MetricResults):
    def __init__(self) -> None:
        super().__init__(PipelineState.RUNNING)
        self._outcome: Future[None] = Future()
        self._container = MetricsContainer("streaming")
        self._updates = self._container.get_cumulative()

    def wait_until_finish(self, duration: float | None = None) -> Any:
        """Waits up to `duration` milliseconds, and re-raises the graph's exception."""
        if wait([self._outcome], None if duration is None else duration / 1000).done:
            self._state = PipelineState.FAILED if self._outcome.exception() else PipelineState.DONE
            self._outcome.result()
        return self._state

    def metrics(self) -> MetricResults:
        return self

    def query(self, filter: Any = None) -> dict[str, list[MetricResult]]:
        updates = self._updates
        counters = [MetricResult(key, value, value) for key, value in updates.counters.items()]
        gauges = [MetricResult(key, data, data) for key, data in updates.gauges.items()]
        return {
            kind: [result for result in results if self.matches(filter, result.key)]
            for kind, results in ((self.COUNTERS, counters), (self.GAUGES, gauges))
        }

    def run(self, graph: FusedGraph, options: Any) -> None:
        sampler = statesampler.StateSampler("", CounterFactory())
        statesampler.set_current_tracker(sampler)
        try:
            with sampler.scoped_state("streaming", "process", metrics_container=self._container):
                for _ in _process_bundles(graph, options):
                    self._updates = self._container.get_cumulative()
        except BaseException as error:
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(None)


def _process_bundles(graph: FusedGraph, options: Any) -> Iterator[None]:
    """Reads the graph's source until it ends, and yields whenever the metrics may have changed."""
    (source,) = graph.sources
    with graph.set_up(), contextlib.closing(source.transform._source.create_reader(options, None)) as reader:
        has_element = reader.start()
        while True:
            if has_element:
                _process_bundle(graph, source, reader)
            else:
                time.sleep(source.transform._poll_interval)
            graph.fire_timers(watermark := reader.get_watermark())
            yield
            if watermark >= MAX_TIMESTAMP:
                return
            has_element = reader.advance()


def _process_bundle(graph: FusedGraph, source: Any, reader: Any) -> None:
    """Processes the reader's current element together with those that are ready behind it, so that they overlap."""
    checkpoints = []
    with graph.open_bundle():
        while not checkpoints or (len(checkpoints) < MAX_BUNDLE_SIZE and reader.advance()):
            checkpoints.append(reader.get_checkpoint_mark())
            graph.emit(source, GlobalWindows.windowed_value(reader.get_current(), reader.get_current_timestamp()))
    for checkpoint in checkpoints:
        checkpoint.finalize_checkpoint()

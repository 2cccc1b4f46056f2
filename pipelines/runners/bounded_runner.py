"""Runs the search graph on recorded input, on this machine."""

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import MAX_TIMESTAMP

from .fused_graph import FusedGraph


def run_bounded_pipeline(pipeline: beam.Pipeline) -> None:
    """Runs `pipeline`, whose sources are `beam.Create`s, as one bundle. They are read in the order of their creation.

    Beam's `FnApiRunner` would analyze one window at a time, and track none until it has them all.
    """
    graph = FusedGraph(pipeline)
    with graph.set_up():
        with graph.open_bundle():
            for source in graph.sources:
                for value in source.transform.values:
                    graph.emit(source, GlobalWindows.windowed_value(value))
        graph.fire_timers(MAX_TIMESTAMP)

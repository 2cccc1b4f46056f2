"""Runs pipelines locally, on Flink and on Dataflow."""

"""Dynamic batching: one batch holds inputs from several concurrent calls, and so from several windows and feeds."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from .engine import BatchingEngine, NetworkInput, Shape


class DynamicBatchingEngine(BatchingEngine):
    """Queues inputs by shape. A free thread takes what is queued, so no input waits for a batch to fill.

    The contents of a batch depend on timing. That suits a GPU, whose throughput grows with the batch size.
    """

    def __init__(self) -> None:
        super().__init__()
        self._queues: dict[Shape, list[tuple[NetworkInput, Future]]] = defaultdict(list)
        self._queue_lock = threading.Lock()

    def __call__(self, inputs: Sequence[NetworkInput]) -> list[Any]:
        futures = [Future() for _ in inputs]
        with self._queue_lock:
            for network_input, future in zip(inputs, futures, strict=True):
                queue = self._queues[shape := network_input.shape]
                if len(queue) % self._get_batch_size(shape) == 0:  # one task for each batch in the queue
                    self._threads.submit(self._run_next_batch, shape)
                queue.append((network_input, future))
        return [future.result() for future in futures]

    def _run_next_batch(self, shape: Shape) -> None:
        with self._queue_lock:
            queue, size = self._queues[shape], self._get_batch_size(shape)
            inputs, futures = zip(*queue[:size], strict=True)
            del queue[:size]
        try:
            outputs = self._run_inputs(inputs)
        except Exception as error:  # raised in every call that has an input in this batch
            for future in futures:
                future.set_exception(error)
        else:
            for future, output in zip(futures, outputs, strict=True):
                future.set_result(output)

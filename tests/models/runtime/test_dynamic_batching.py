import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from seaspot.models.runtime.dynamic_batching import DynamicBatchingEngine

FAILING_VALUE = 255


class ConstantInput(NamedTuple):
    value: int
    shape: tuple[int, ...] = (2,)

    def write_to(self, buffer):
        buffer[:] = self.value


class SummingEngine(DynamicBatchingEngine):
    max_batch_size, max_batch_bytes = 4, 16

    def __init__(self, thread_count):
        self.thread_count, self.batch_shapes, self.may_finish = thread_count, [], threading.Event()
        super().__init__()

    def _run_batch(self, batch):
        self.batch_shapes.append(batch.shape)
        self.may_finish.wait()
        if (batch == FAILING_VALUE).any():
            raise MemoryError
        return batch.sum(axis=1)


def wait_until(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.001)


def test_calls_that_arrive_while_the_device_is_busy_share_a_batch():
    engine = SummingEngine(thread_count=1)
    with ThreadPoolExecutor(4) as callers:
        calls = [callers.submit(engine, [ConstantInput(9)])]
        try:
            wait_until(lambda: engine.batch_shapes)
            calls += [callers.submit(engine, [ConstantInput(value), ConstantInput(value + 1)]) for value in (1, 3, 5)]
            wait_until(lambda: len(engine._queues[2,]) == 6)
        finally:
            engine.may_finish.set()
    assert [call.result() for call in calls] == [[18], [2, 4], [6, 8], [10, 12]]
    assert engine.batch_shapes == [(1, 2), (4, 2), (2, 2)]


def test_concurrent_calls_get_their_own_outputs_in_order():
    engine, generator = SummingEngine(thread_count=3), random.Random(0)
    engine.may_finish.set()
    calls = [
        [
            ConstantInput(generator.randrange(200), (generator.choice([2, 5, 20]),))
            for _ in range(generator.randrange(12))
        ]
        for _ in range(200)
    ]
    with ThreadPoolExecutor(8) as callers:
        outputs = list(callers.map(engine, calls))
    assert outputs == [[item.value * item.shape[0] for item in inputs] for inputs in calls]
    assert all(count <= {2: 4, 5: 3, 20: 1}[length] for count, length in engine.batch_shapes)


def test_failed_batch_raises_in_its_caller_and_later_calls_succeed():
    engine = SummingEngine(thread_count=1)
    engine.may_finish.set()
    with pytest.raises(MemoryError):
        engine([ConstantInput(1), ConstantInput(FAILING_VALUE)])
    assert engine([ConstantInput(1)]) == [2]

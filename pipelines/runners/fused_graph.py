"""A pipeline's ParDos, fused in this process: what seaspot's two local runners execute.

Every step runs on the caller's thread, but for those of `DetectObjects`, which analyze several windows at once.
"""

import contextlib
import copy
import queue
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import apache_beam as beam
from apache_beam.io.unbounded_source import ReadFromUnboundedSource
from apache_beam.pipeline import AppliedPTransform, PipelineVisitor
from apache_beam.runners.common import DoFnRunner, DoFnState, Receiver
from apache_beam.runners.worker import statesampler
from apache_beam.transforms.userstate import is_stateful_dofn
from apache_beam.utils.counters import CounterFactory
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from ...models.runtime.engine import CORES
from ...transforms.detect_objects import DetectObjects
from .memory_state import MemoryState

MAX_PENDING_WINDOWS = CORES + 1  # one more than the cores, as a window often waits for the interpreter or a network
MAX_PENDING_BYTES = 32_000_000 * CORES  # of decoded frames; one more window may exceed it

Consumer = Callable[[WindowedValue], Any]


class _Output(Receiver):
    """A PCollection: it passes each element to its consumers, in order."""

    def __init__(self) -> None:
        self.consumers: list[Consumer] = []

    def receive(self, windowed_value: Any) -> None:
        for consume in self.consumers:
            consume(windowed_value)


class _Steps:
    """Steps that are connected through `outputs`. Producers come before their consumers."""

    def __init__(self) -> None:
        self.outputs: dict[Any, _Output] = defaultdict(_Output)
        self.runners: list[Any] = []

    def add_runner(self, runner: Any, input_collection: Any) -> None:
        self.outputs[input_collection].consumers.append(runner.process)
        self.runners.append(runner)

    @contextlib.contextmanager
    def set_up(self) -> Iterator[None]:
        """Sets every step up, and tears it down after the block."""
        with contextlib.ExitStack() as stack:
            for runner in self.runners:
                runner.setup()
                stack.callback(runner.teardown)
            yield

    @contextlib.contextmanager
    def open_bundle(self) -> Iterator[None]:
        """Starts a bundle, and finishes it after the block. If a source fails, what it emitted is still processed."""
        for runner in reversed(self.runners):
            runner.start()
        try:
            yield
        finally:
            for runner in self.runners:
                runner.finish()


class FusedGraph(_Steps, PipelineVisitor):
    """The steps of `pipeline`. A runner reads `sources`, and passes their elements to `emit`.

    Raises:
        NotImplementedError: The pipeline has a shuffle, a side input or windowing.
    """

    def __init__(self, pipeline: beam.Pipeline) -> None:
        super().__init__()
        self.sources: list[Any] = []
        self._stateful_runners: list[tuple[DoFnRunner, MemoryState]] = []
        self._composite: Any = None  # the source or the `DetectObjects` that is being visited
        self._concurrent_nodes: list[AppliedPTransform] = []
        pipeline.visit(self)

    def enter_composite_transform(self, transform_node: AppliedPTransform) -> None:
        is_special = isinstance(transform_node.transform, beam.Create | ReadFromUnboundedSource | DetectObjects)
        if is_special and not self._composite:
            self._composite, self._concurrent_nodes = transform_node, []

    def visit_transform(self, transform_node: AppliedPTransform) -> None:
        if self._composite:
            self._concurrent_nodes.append(transform_node)
        else:
            self._add_node(transform_node)

    def leave_composite_transform(self, transform_node: AppliedPTransform) -> None:
        if transform_node is not self._composite:
            return
        node, self._composite = self._composite, None
        if isinstance(node.transform, DetectObjects):
            self.add_runner(_ConcurrentSteps(self._concurrent_nodes, node.inputs[0], self.outputs), node.inputs[0])
        else:
            self.sources.append(node)

    def _add_node(self, node: Any) -> None:
        transform = node.transform
        if isinstance(transform, beam.Flatten):
            for collection in node.inputs:
                self.outputs[collection].consumers.append(self.outputs[node.outputs[None]].receive)
            return
        if not isinstance(transform, beam.ParDo) or node.side_inputs or not node.inputs[0].windowing.is_default():
            raise NotImplementedError(f"{node.full_label}: only ParDos in the global window run here")
        state = MemoryState() if is_stateful_dofn(transform.dofn) else None
        runner = DoFnRunner(
            transform.dofn,
            transform.args,
            transform.kwargs,
            (),
            node.inputs[0].windowing,
            {tag: self.outputs[output] for tag, output in node.outputs.items()},
            step_name=node.full_label,
            state=DoFnState(CounterFactory()),
            user_state_context=state,
        )
        self.add_runner(runner, node.inputs[0])
        if state:
            self._stateful_runners.append((runner, state))

    def emit(self, source: Any, element: WindowedValue) -> None:
        """Passes `element` to the consumers of `source`. A bundle must be open."""
        self.outputs[source.outputs[None]].receive(element)

    def fire_timers(self, watermark: Timestamp) -> None:
        """Fires each timer that is due at `watermark`, in a bundle of its own."""
        for runner, state in self._stateful_runners:  # in this order, a timer's output is never late downstream
            for firing in state.pop_due_timers(watermark):
                with self.open_bundle():
                    runner.process_user_timer(*firing)


class _ConcurrentSteps:
    """Runs stateless steps on several frame batches at once, each on its own thread, with `DoFnRunner`'s interface.

    While one window waits for a network, another runs its Python stages, and the caller tracks and stores a third.
    Outputs and exceptions reach the caller's thread in the order of the inputs, so results do not depend on timing.
    """

    def __init__(self, nodes: Sequence[Any], input_collection: Any, outputs: dict[Any, _Output]) -> None:
        self._nodes, self._input_collection, self._outputs = nodes, input_collection, outputs
        self._idle_replicas: queue.SimpleQueue[tuple[_Steps, list]] = queue.SimpleQueue()
        self._pending: deque[tuple[Future[list], int]] = deque()  # each with its input's size in bytes

    def setup(self) -> None:
        with contextlib.ExitStack() as stack:
            for _ in range(MAX_PENDING_WINDOWS):
                steps, _ = replica = self._build_replica()
                stack.enter_context(steps.set_up())
                self._idle_replicas.put(replica)
            tracker = statesampler.get_current_tracker()  # collects the steps' metrics
            self._threads = stack.enter_context(
                ThreadPoolExecutor(MAX_PENDING_WINDOWS, "detect", statesampler.set_current_tracker, (tracker,))
            )
            self.teardown = stack.pop_all().close

    def start(self) -> None:
        """Does nothing, as each element is a bundle of its replica."""

    def process(self, element: WindowedValue) -> None:
        self._pending.append((self._threads.submit(self._run_replica, element), element.value.size_bytes))
        while self._pending and (self._pending[0][0].done() or self._is_full()):
            self._emit_oldest()

    def finish(self) -> None:
        while self._pending:
            self._emit_oldest()

    def _is_full(self) -> bool:
        return len(self._pending) >= MAX_PENDING_WINDOWS or sum(size for _, size in self._pending) > MAX_PENDING_BYTES

    def _emit_oldest(self) -> None:
        try:
            for output, element in self._pending.popleft()[0].result():
                output.receive(element)
        except BaseException:
            self._pending.clear()  # no window is emitted after one that failed
            raise

    def _build_replica(self) -> tuple[_Steps, list]:
        """Returns a copy of the steps, and the list to which it appends each element for a later step."""
        steps, results = _Steps(), []
        for collection in (collection for node in self._nodes for collection in node.outputs.values()):
            if (output := self._outputs[collection]).consumers:
                steps.outputs[collection].consumers.append(lambda item, output=output: results.append((output, item)))
        for node in self._nodes:
            steps.add_runner(_ElementwiseRunner(node.transform, steps.outputs[node.outputs[None]]), node.inputs[0])
        return steps, results

    def _run_replica(self, element: WindowedValue) -> list[tuple[_Output, WindowedValue]]:
        steps, results = replica = self._idle_replicas.get()
        try:
            with steps.open_bundle():
                steps.outputs[self._input_collection].receive(element)
            return results.copy()
        finally:
            results.clear()
            self._idle_replicas.put(replica)


class _ElementwiseRunner:
    """Runs a copy of a DoFn that maps each element to its outputs, with no state, Beam parameter or buffer.

    `DoFnRunner` would keep its last element, and so a window's frames for every replica.
    """

    def __init__(self, transform: beam.ParDo, output: _Output) -> None:
        self._transform, self._output = transform, output
        self._dofn: Any = copy.copy(transform.dofn)  # Beam never shares a DoFn between threads
        self.setup, self.teardown, self.start = self._dofn.setup, self._dofn.teardown, self._dofn.start_bundle

    def process(self, element: WindowedValue) -> None:
        for value in self._dofn.process(element.value, *self._transform.args, **self._transform.kwargs) or ():
            self._output.receive(element.with_value(value))

    def finish(self) -> None:
        if self._dofn.finish_bundle() is not None:
            raise NotImplementedError(f"{self._transform.label}: a step of DetectObjects cannot buffer elements")

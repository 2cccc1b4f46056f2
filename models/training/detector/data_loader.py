"""An endless stream of batches, generated in worker processes. It depends on the seed, not on the number of cores."""

import itertools
import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from ...runtime.engine import CORES
from ...simulation.sampling import Rng
from .examples import Block

Generate = Callable[[Rng, int], Block]

REPLAY_BLOCK_COUNT = 1024

_generate: Generate  # in a worker


def generate_batches(
    generate: Generate, block_size: int, block_count: int, seed: int, first_step: int, shared_path: Path
) -> Iterator[Block]:
    """Yields batches of `block_count` blocks in random order. Only one is new, as generating examples is slow.

    The workers map one copy of the decoded photos, which take gigabytes, from the file `shared_path`. It is not in the
    temporary directory, where each run that is killed would leave another.
    """
    rng, replay_buffer = np.random.default_rng([seed, first_step]), deque[Block](maxlen=REPLAY_BLOCK_COUNT)
    for block in _generate_blocks(generate, block_size, seed, first_step, shared_path):
        replay_buffer.append(block)
        count = len(replay_buffer)
        indexes = rng.permutation([count - 1, *rng.integers(count, size=block_count - 1)])
        yield {name: np.concatenate([replay_buffer[index][name] for index in indexes]) for name in block}


def _generate_blocks(generate: Generate, block_size: int, seed: int, first_index: int, path: Path) -> Iterator[Block]:
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(generate, protocol=5, buffer_callback=buffers.append)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        offsets = np.cumsum([file.write(part) for part in (pickled, *buffers)])
    workers = ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), _initialize_worker, (path, offsets))
    try:
        futures = (workers.submit(_generate_block, [seed, index], block_size) for index in itertools.count(first_index))
        pending = deque(itertools.islice(futures, 3 * CORES))
        for future in futures:
            pending.append(future)
            yield pending.popleft().result()
    finally:
        workers.shutdown(cancel_futures=True)
        path.unlink(missing_ok=True)


def _initialize_worker(path: Path, offsets: np.ndarray) -> None:
    global _generate
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    cv2.setNumThreads(1)
    pickled, *buffers = np.split(np.asarray(np.memmap(path, mode="r")), offsets[:-1])
    _generate = pickle.loads(pickled.data, buffers=buffers)


def _exit_with_parent() -> None:
    """A parent process that is killed cannot shut its workers down."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _generate_block(seed: Sequence[int], block_size: int) -> Block:
    return _generate(np.random.default_rng(seed), block_size)

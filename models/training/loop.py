"""The fitting loop that every network shares: one cycle of AdamW, with progress and checkpoints."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
from tqdm import tqdm

from ...connectors.storage.atomic import stage_path

Batch = tuple[Any, Any]  # inputs and targets
CHECKPOINT_STEPS = 500
MAX_WARMUP_STEPS = 400


def build_default_optimizer(schedule: Any) -> keras.optimizers.Optimizer:
    return keras.optimizers.AdamW(schedule, weight_decay=0.02, global_clipnorm=5.0)


def fit_network(
    network: keras.Model,
    loss: Callable[..., Any],
    batches: Callable[[int], Iterator[Batch]],
    steps: int,
    learning_rate: float,
    checkpoints: Path,
    build_optimizer: Callable[[Any], keras.optimizers.Optimizer] = build_default_optimizer,
) -> None:
    """Trains on `batches(first_step)`, from the network's checkpoint in `checkpoints` if there is one."""
    warmup_steps = min(steps // 25, MAX_WARMUP_STEPS)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup_steps, warmup_target=learning_rate, warmup_steps=warmup_steps
    )
    optimizer = build_optimizer(schedule)
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    network.compile(optimizer, loss)
    optimizer.build(network.trainable_variables)
    checkpoint = checkpoints / f"{network.name}.weights.h5"
    if checkpoint.exists():
        network.load_weights(checkpoint)
    first_step = int(optimizer.iterations)
    stream = batches(first_step)
    with tqdm(desc=network.name, initial=first_step, total=steps, unit="step", mininterval=1) as progress:
        mean_loss = None
        for step in range(first_step + 1, steps + 1):
            batch_loss = float(network.train_on_batch(*next(stream)))  # pyright: ignore[reportArgumentType]
            mean_loss = batch_loss if mean_loss is None else 0.99 * mean_loss + 0.01 * batch_loss
            progress.set_postfix_str(f"loss {mean_loss:.3f}", refresh=False)
            progress.update()
            if step % CHECKPOINT_STEPS == 0 or step == steps:
                _save_checkpoint(network, checkpoint)


def _save_checkpoint(network: keras.Model, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    with stage_path(checkpoint) as staged_path:
        network.save_weights(staged_path)

"""Settings for training the default detector."""

from dataclasses import dataclass
from pathlib import Path

from .fields import Settings, define_setting, make_range_parser


@dataclass(frozen=True)
class DetectorTraining(Settings):
    finder_steps: int = define_setting(
        40_000, "training steps of the fusion network; 0 leaves it as in --start-from", make_range_parser(0, 10**8, int)
    )
    checker_steps: int = define_setting(
        20_000, "training steps of the verifier; 0 leaves it as in --start-from", make_range_parser(0, 10**8, int)
    )
    dense_steps: int = define_setting(
        7000, "training steps of the dense detector; 0 leaves it as in --start-from", make_range_parser(0, 10**8, int)
    )
    batch_scale: int = define_setting(
        1, "multiplies each network's batch size; 4 suits a GPU", make_range_parser(1, 8, int)
    )
    start_from: Path | None = define_setting(None, "a model directory to fine-tune, or 'shipped' for the bundled model")
    hold_back: bool = define_setting(
        True,
        "keep one fold out of training to set the threshold on, and one to report on; "
        "without them, the threshold is that of --start-from",
    )
    sobel: bool = define_setting(True, "give the fusion network its Sobel stage")
    seed: int = define_setting(0, "random seed for the initial weights and the samples")

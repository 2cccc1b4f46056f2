"""The architecture, training settings and search space of the published method's classifiers."""

from dataclasses import dataclass
from typing import Literal, get_args

from .fields import Settings, define_setting, make_choice_parser, make_list_parser, make_range_parser

Network = Literal["fusion", "simple", "sobel", "mobilenet"]
Activation = Literal["relu", "leaky_relu", "softmax", "sigmoid"]
COMPRESSIONS = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Architecture(Settings):
    """A classifier's layers. The defaults are the best result of the architecture search."""

    network: Network = "fusion"
    factor: int = define_setting(
        2, "width factor: convolution pair n, from 0, has factor · 2ⁿ · 8 filters", make_range_parser(1, 8, int)
    )
    pairs: int = define_setting(5, "pairs of convolution and max pooling", make_range_parser(1, 5, int))
    activation: Activation = define_setting("leaky_relu", "the activation function of the convolution pairs")
    compression: int = define_setting(
        4, "pixels for each value of the encoder's code", make_choice_parser(COMPRESSIONS)
    )
    mobilenet_width: float = define_setting(
        1.0, "MobileNet's fraction of its full number of filters", make_range_parser(0.25, 2)
    )

    @property
    def flags(self) -> str:
        return (
            f"--factor {self.factor} --pairs {self.pairs} --activation {self.activation} "
            f"--compression {self.compression}"
        )


@dataclass(frozen=True)
class ClassifierTraining(Settings):
    epochs: int = define_setting(30, "passes over the training images", make_range_parser(1, 10_000, int))
    train_images: int | None = define_setting(
        None, "train on a sample of this many images, half of each class (default: all)", make_range_parser(2, 1e9, int)
    )
    validation_images: int | None = define_setting(
        None, "score a sample of this many images from each fold (default: all)", make_range_parser(2, 1e9, int)
    )
    batch_images: int = define_setting(16, "images in a step", make_range_parser(1, 4096, int))
    peak_rate: float = define_setting(0.002, "the highest learning rate of the cycle", make_range_parser(1e-7, 1))
    flips: bool = define_setting(False, "flip and rotate training images at random, which suits views from above")
    precision: Literal["float32", "mixed_bfloat16"] = define_setting(
        "float32", "mixed_bfloat16 is faster on a GPU or CPU that has it, and much slower on one that has not"
    )
    seed: int = define_setting(
        0, "random seed for the initial weights, the sample and its order", make_range_parser(0, 2**31 - 1, int)
    )


@dataclass(frozen=True)
class SearchSpace(Settings):
    factors: tuple[int, ...] = define_setting(
        tuple(range(1, 9)), "factors to try, with commas", make_list_parser(make_range_parser(1, 8, int))
    )
    pairs: tuple[int, ...] = define_setting(
        tuple(range(1, 6)), "numbers of pairs to try", make_list_parser(make_range_parser(1, 5, int))
    )
    activations: tuple[Activation, ...] = define_setting(
        get_args(Activation), "activations to try", make_list_parser(make_choice_parser(get_args(Activation)))
    )
    compressions: tuple[int, ...] = define_setting(
        (Architecture.compression,),
        "the encoder's compressions to try",
        make_list_parser(make_choice_parser(COMPRESSIONS)),
    )

    def list_architectures(self) -> list[Architecture]:
        return [
            Architecture("fusion", factor, pairs, activation, compression)
            for factor in self.factors
            for pairs in self.pairs
            for activation in self.activations
            for compression in self.compressions
        ]

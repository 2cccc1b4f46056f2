"""A Keras network's weights on disk: plain arrays in half precision, so that loading them runs no code."""

from pathlib import Path

import keras
import numpy as np


def save_weights(network: keras.Model, directory: Path) -> None:
    np.savez_compressed(
        directory / f"{network.name}.npz", *(_to_half_precision(array) for array in network.get_weights())
    )


def load_weights(network: keras.Model, directory: Path) -> keras.Model:
    with np.load(directory / f"{network.name}.npz") as arrays:
        network.set_weights([arrays[name] for name in arrays.files])
    return network


def _to_half_precision(array: np.ndarray) -> np.ndarray:
    # Vectors, such as variances, can exceed half precision's range, and are small anyway.
    return array.astype(np.float16) if array.ndim > 1 else array

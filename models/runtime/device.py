"""Chooses the device that runs the networks."""

import importlib.util
import os
import shutil


def has_gpu() -> bool:
    """Returns whether a Keras backend on this machine can use a GPU."""
    # Keras takes seconds to import, so it is queried only on a machine that has the driver.
    backend = next(filter(importlib.util.find_spec, ("tensorflow", "jax", "torch")), None)
    if not (shutil.which("nvidia-smi") and backend and importlib.util.find_spec("keras")):
        return False
    os.environ.setdefault("KERAS_BACKEND", backend)
    from keras import distribution

    return any(device.startswith("gpu") for device in distribution.list_devices())

"""Published weights that training starts from."""

import keras
import numpy as np
from keras import layers

from ...detector.networks.layers import BACKBONE_PREFIX


def download_weights(model_name: str) -> dict[str, np.ndarray]:
    """Returns the weights of a Hugging Face model, from its local cache if they are there."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    return load_file(hf_hub_download(model_name, "model.safetensors"))


def load_backbone(network: keras.Model, model_name: str) -> keras.Model:
    """Copies the published PyTorch weights of `model_name` into the backbone layers of `network`."""
    weights = download_weights(model_name)
    for layer in network.layers:
        name = layer.name.removeprefix(BACKBONE_PREFIX)
        if name == layer.name:
            continue
        if isinstance(layer, layers.BatchNormalization):
            layer.set_weights([weights[f"{name}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")])
        elif isinstance(layer, layers.DepthwiseConv2D):
            layer.set_weights([weights[f"{name}.weight"].transpose(2, 3, 0, 1)])
        else:
            kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
            layer.set_weights([kernel[:, :, ::-1] if kernel.shape[2] == 3 else kernel])  # the first takes BGR, not RGB
    return network

"""Datasets, augmentation, training, evaluation and ONNX export. It needs the `train` extra."""

"""Detectors that were trained outside seaspot: ONNX exports of YOLO and DETR models, and Python objects."""

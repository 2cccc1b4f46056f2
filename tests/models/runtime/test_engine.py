import numpy as np
import onnx
import pytest

from seaspot.models.detector.tiling import split_image
from seaspot.models.runtime import engine as engine_module
from seaspot.models.simulation.clutter import draw_water
from seaspot.schemas.image import YuvImage
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY


def test_onnx_engine_outputs_do_not_depend_on_static_shape_cache(monkeypatch):
    monkeypatch.setattr(engine_module, "STATIC_SHAPE_MIN_USE_COUNT", 3)
    monkeypatch.setattr(engine_module, "MAX_STATIC_SHAPES", 1)
    engine = engine_module.OnnxEngine((BUNDLED_MODELS_DIRECTORY / "default" / "finder.onnx").read_bytes())
    tiles = split_image(YuvImage.from_bgr(draw_water(np.random.default_rng(0), 240, 400)), skips_half=False)
    first = engine(tiles)
    for _ in range(8):
        for before, now in zip(first, engine(tiles), strict=True):
            assert np.allclose(before, now, atol=0.02)


def test_onnx_engine_refuses_external_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(
        onnx.load(BUNDLED_MODELS_DIRECTORY / "default" / "finder.onnx"),
        "graph.onnx",
        save_as_external_data=True,
        location="own",
    )
    assert (tmp_path / "own").exists()
    with pytest.raises(RuntimeError):
        engine_module.OnnxEngine((tmp_path / "graph.onnx").read_bytes())

import numpy as np
import pytest

from seaspot.models.detector.outputs import CHANNEL_COUNT, SCORE
from seaspot.models.detector.tiling import split_image
from seaspot.models.model import Model
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.schemas.image import YuvImage
from seaspot.schemas.model_card import NetworkRole
from seaspot.schemas.scan import ScanSettings


@pytest.mark.parametrize(("max_cell_count", "is_thresholded"), [(200, True), (1, False)])
def test_thresholding_on_the_device_keeps_every_cell_over_min_score(monkeypatch, max_cell_count, is_thresholded):
    from seaspot.models.runtime import keras_engine

    monkeypatch.setattr(keras_engine, "MAX_COPIED_CELL_COUNT", max_cell_count)
    config = SimulationConfig(3, seconds=2, fps=1, width=256, height=160, sea_state=1, person_px=(16, 30))
    tile = split_image(YuvImage.from_bgr(next(iter(render_flight(config)))[0]), skips_half=True)[0]
    model = Model.from_settings(ScanSettings(device="cpu"))
    engine = keras_engine.KerasEngine(model.directory, NetworkRole.FUSION)
    tile.write_to(patches := np.empty(tile.shape, np.uint8))
    expected = np.reshape(keras_engine.keras.tree.flatten(engine._network(patches[None]))[0], (-1, CHANNEL_COUNT))
    cells = engine([tile])[0].reshape(-1, CHANNEL_COUNT)
    is_proposal = 1 / (1 + np.exp(-expected[:, SCORE])) > model.config.photo.min_score
    assert is_proposal.sum() > 1
    np.testing.assert_allclose(cells[is_proposal], expected[is_proposal], atol=0.1)
    assert np.isfinite(cells[:, SCORE]).sum() == (max_cell_count if is_thresholded else len(cells))

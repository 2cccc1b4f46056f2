import math

import numpy as np
import pytest

from seaspot.models.simulation import add_clutter, draw_sprite, draw_water
from seaspot.models.simulation.objects import debris, sprites
from seaspot.schemas.detection import KINDS


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size_px", [6, 15, 60, 250])
def test_draw_sprite_is_cropped_antialiased_and_of_requested_size(kind, size_px):
    rng = np.random.default_rng(size_px)
    for number in range(40):
        sprite = draw_sprite(rng, kind, size_px, novel=number % 4 == 0)
        alpha = sprite[..., 3]
        assert sprite.dtype == np.uint8 and sprite.shape[2] == 4
        assert math.sqrt(alpha.size) == pytest.approx(size_px, rel=0.15)
        assert all(edge.any() for edge in (alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]))
        assert alpha.max() > 128 and ((alpha > 0) & (alpha < 255)).any()


def test_draw_sprite_has_straight_alpha():
    rng = np.random.default_rng(0)
    pixels = np.vstack([draw_sprite(rng, "object", 20).reshape(-1, 4) for _ in range(100)])
    faint, solid = pixels[(pixels[:, 3] > 20) & (pixels[:, 3] < 100)], pixels[pixels[:, 3] == 255]
    assert faint[:, :3].mean() > 0.7 * solid[:, :3].mean()


def test_draw_sprite_uses_novel_debris_only_on_request(monkeypatch):
    assert not set(debris.DEBRIS_BUILDERS) & set(debris.NOVEL_DEBRIS_BUILDERS)
    calls, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(sprites, "NOVEL_DEBRIS_BUILDERS", (lambda rng: calls.append(1) or debris.build_ladder(rng),))
    for _ in range(100):
        draw_sprite(rng, "object", 10)
    assert not calls
    draw_sprite(rng, "object", 10, novel=True)
    assert calls


def test_draw_water_varies_color_and_roughness():
    rng = np.random.default_rng(0)
    seas = np.array([draw_water(rng, 48, 64) for _ in range(100)])
    assert seas.shape == (100, 48, 64, 3) and seas.dtype == np.uint8
    assert set(seas.mean(axis=(1, 2)).argmax(axis=1)) == {0, 1, 2}
    roughness = seas[..., 1].std(axis=(1, 2))
    assert roughness.min() < 3 and roughness.max() > 15


def test_add_clutter_modifies_only_the_given_view():
    rng, brighter, darker = np.random.default_rng(0), 0, 0
    for _ in range(100):
        image = np.full((200, 240, 3), 110, np.uint8)
        crop = image[20:180, 20:220]
        add_clutter(rng, crop)
        brighter, darker = brighter + (crop.max() > 180), darker + (crop.min() < 80)
        crop[:] = 110
        assert (image == 110).all()
    assert brighter > 50 and darker > 20


def test_components_are_deterministic_for_seed():
    def pieces(seed):
        rng = np.random.default_rng(seed)
        water = draw_water(rng, 64, 64)
        add_clutter(rng, water)
        return [water.tobytes(), *(draw_sprite(rng, kind, 20).tobytes() for kind in KINDS)]

    assert pieces(1) == pieces(1)
    assert not set(pieces(1)) & set(pieces(2))

import pytest

from .logs import MAVIC_CUE, has_problem, make_srt


@pytest.mark.parametrize(
    ("lens", "expected_deg", "flag"),
    [
        ("W", 70, "--fov"),
        ("V", 70, "--fov"),
        ("T", 50, "--thermal-fov"),
        ("Z", 10, "--zoom-fov"),
        ("S", None, "screen"),
    ],
)
def test_stated_fov_applies_only_to_its_lens(load_log, lens, expected_deg, flag):
    name, text = f"DJI_20260614120000_0001_{lens}.SRT", make_srt(MAVIC_CUE)
    assert load_log(name, text, fov=70, thermal_fov=50, zoom_fov=10).poses[0].fov_deg == pytest.approx(expected_deg)
    assert (load_log(name, text, fov=70).poses[0].fov_deg is None) == (flag != "--fov")
    assert has_problem(load_log(name, text), flag)

import subprocess
import sys
from pathlib import Path

import pytest

import seaspot
from seaspot.schemas.errors import InvalidSettingError


def test_scan_takes_one_path_and_settings_as_keywords(example_directory, capsys):
    mission = seaspot.scan(Path("photo.jpg"), "mission", sensitivity="low", launch_height=2)
    assert mission.read_summary().frames_analysed == 1
    with pytest.raises(seaspot.InputError):
        seaspot.scan("flight.mp4", Path("mission"), fps=1)
    assert seaspot.scan("flight.mp4", Path("mission"), fps=1, add=True).read_summary().frames_analysed == 4
    assert capsys.readouterr().out == ""


def test_scan_reports_missing_input(tmp_path, caplog):
    (gap,) = seaspot.scan([tmp_path / "missing.mp4"], tmp_path / "mission").read_summary().skipped
    assert gap.code == seaspot.UnsearchedReason.NOT_FOUND
    assert [record.levelname for record in caplog.records if record.name.startswith("seaspot")] == ["WARNING"]


@pytest.mark.parametrize(
    ("inputs", "settings", "error_type"),
    [("a.mp4", {"fps": -1}, InvalidSettingError), ("a.mp4", {"fsp": 4}, TypeError), ([], {}, InvalidSettingError)],
)
def test_scan_rejects_invalid_arguments_before_writing(tmp_path, inputs, settings, error_type):
    with pytest.raises(error_type):
        seaspot.scan(inputs, tmp_path / "mission", **settings)
    assert not (tmp_path / "mission").exists()


def test_import_loads_no_heavy_library():
    code = "import sys, seaspot; assert not {'numpy', 'cv2', 'apache_beam'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

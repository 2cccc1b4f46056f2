import re

import pytest


@pytest.mark.parametrize("command", ["scan", "watch"])
def test_search_stores_incident_flags_and_its_detector(scan, boat, command):
    mission = scan(boat, "--reference", "CG 0142", "--sensitivity", "high", "--fps", 1, command=command)
    fields = dict(re.findall(r'id="incident-(\w+)">.*?<dd.*?>(.*?)</dd>', mission.read_report(), re.DOTALL))
    assert (fields["reference"], fields["sensitivity"], fields["model"]) == ("CG 0142", "high", "built-in (default)")
    assert re.fullmatch(r"\d+\.\d+.*", fields["version"])

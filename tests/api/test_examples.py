"""Runs the examples of docs/api.md, and compares its reference with the code."""

import json
import re
import runpy
from pathlib import Path

import pytest

import seaspot
import seaspot.transforms
from seaspot.schemas import errors

README_PATH = Path(__file__).parents[2] / "README.md"
# The first example of version 0.1.0, with only the steps of CHANGELOG.md applied.
UPGRADED_EXAMPLE = """
from pathlib import Path

import seaspot
from seaspot.app.report import write_report
from seaspot.pipelines.scan import scan
from seaspot.schemas.scan import ScanSettings

mission = Path("mission")
summary = scan(["flight.mp4"], mission, ScanSettings(fps=4))
for gap in summary.skipped:
    print("NOT searched:", gap.source, gap.reason)

with seaspot.open_mission(mission) as opened:
    contacts = opened.read_contacts()
for contact in contacts:
    print(contact.id, contact.kind, contact.score, contact.fix and contact.fix.place)
write_report(mission)
"""


@pytest.fixture
def run_example(example_directory):
    """Runs source code as a script, and returns its globals."""

    def run(source):
        Path("example.py").write_text(source, "utf-8")
        return runpy.run_path("example.py", run_name="__main__")

    return run


def test_detect_example_finds_both_objects(run_example, examples):
    detections = run_example(examples["detect"])["detections"]
    assert (len(detections), detections.unsearched_reason) == (2, None)
    assert Path("annotated.jpg").exists()


def test_scan_example_confirms_and_exports_contact(run_example, examples):
    mission = run_example(examples["scan"])["mission"]
    assert [contact.status for contact in mission.read_contacts()] == ["confirmed", "unreviewed"]
    assert mission.read_summary().skipped == []
    assert Path("mission/contacts.gpx").exists() and Path("mission/report.html").exists()


def test_watch_example_yields_contacts(run_example, examples):
    assert run_example(examples["watch"])["contact"].feed == "flight"


def test_pipeline_example_tracks_both_objects(run_example, examples):
    run_example(examples["pipeline"])
    updates = [json.loads(line) for line in Path("contacts.jsonl").read_text().splitlines()]
    assert len(updates) > len({update["track"] for update in updates}) == 2


def test_released_example_runs_after_changelog_steps(run_example):
    variables = run_example(UPGRADED_EXAMPLE)
    assert (len(variables["contacts"]), variables["summary"].skipped) == (2, [])
    assert Path("mission/report.html").exists()


def test_reference_names_every_public_name(api_page):
    names = {*seaspot.__all__, *seaspot.transforms.__all__, *(name for name in vars(errors) if name.endswith("Error"))}
    for public_class in (seaspot.Mission, seaspot.WatchSession):
        names |= {name for name in vars(public_class) if not name.startswith("_")}
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", api_page.split("## Reference")[1]))))
    assert names - documented == set()


def test_every_public_name_resolves():
    for package in (seaspot, seaspot.transforms):
        assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__


def test_readme_example_runs(run_example, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", README_PATH.read_text("utf-8"), re.DOTALL)
    run_example(example)
    assert capsys.readouterr().out

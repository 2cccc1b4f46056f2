import re
import runpy
from pathlib import Path

import pytest

from seaspot.app.cli import main

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/commands.md").read_text("utf-8")


def test_command_reference_is_up_to_date():
    render_reference = runpy.run_path(str(ROOT / "scripts/commands.py"))["render_reference"]
    assert render_reference() == REFERENCE, "run: python scripts/commands.py"


@pytest.mark.parametrize("command", sorted(path.stem for path in (ROOT / "app/commands").glob("[a-z]*.py")))
def test_command_reference_lists_every_flag(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"(?m)^  (--[\w-]+)", capsys.readouterr().out))
    section = REFERENCE.split(f"\n## {command}\n")[1].split("\n## ")[0]
    assert flags and flags <= set(re.findall(r"`(--[\w-]+)", section))

"""The top-level parser, and the logging that the command line sets up."""

import logging
import pkgutil
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from seaspot.app import commands
from seaspot.app.cli import main
from seaspot.app.commands import telemetry


def test_help_lists_every_command_with_the_crews_first(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    names = re.findall(r"(?m)^    (\w+)", capsys.readouterr().out)
    assert names[:6] == ["home", "demo", "scan", "watch", "serve", "report"]
    assert sorted(names) == sorted(module.name for module in pkgutil.iter_modules(commands.__path__))


def test_build_parser_imports_no_heavy_library():
    program = "import sys; from seaspot.app.cli import build_parser; build_parser(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"apache_beam", "numpy", "cv2", "av", "flask"} & set(modules)


def test_version_flag_prints_installed_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"seaspot {version('seaspot')}\n"


def test_main_prints_library_warnings_once_and_restores_logging(monkeypatch, capsys, caplog):
    logger = logging.getLogger("seaspot.mission")

    def log_messages(_):
        logger.info("progress")
        logger.warning("%s was renamed", "a\nb\x1b.csv")
        return 0

    monkeypatch.setattr(telemetry, "run", log_messages)
    assert main(["telemetry", "log.srt"]) == 0
    logger.warning("after the command")
    assert capsys.readouterr().err == "seaspot: a\\nb\\x1b.csv was renamed\n"
    assert caplog.messages == ["after the command"]

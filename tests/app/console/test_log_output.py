import json
import logging
import sys

import pytest

from seaspot.app.cli import main
from seaspot.app.commands import telemetry


@pytest.fixture
def run_logging_command(monkeypatch, capsys):
    def log_messages(_):
        for level in (logging.DEBUG, logging.WARNING, logging.ERROR):
            logging.getLogger("seaspot.streaming").log(level, "own\nmessage")
        logging.getLogger("urllib3").debug("POST /k3y")
        logging.getLogger("urllib3").warning("bad headers from https://crew:hunter2@127.0.0.1/k3y?a=b")
        print("seaspot: printed", file=sys.stderr)
        return 0

    def run(*flags, command=log_messages):
        monkeypatch.setattr(telemetry, "run", command)
        return main(["telemetry", "log.srt", *flags]), capsys.readouterr().err

    return run


@pytest.mark.parametrize(("level", "expected_count"), [("debug", 3), ("info", 2), ("warning", 2), ("error", 1)])
def test_log_level_selects_messages(run_logging_command, level, expected_count):
    assert run_logging_command("--log-level", level)[1].count("seaspot: own") == expected_count


def test_text_format_omits_credentials_in_a_librarys_record(run_logging_command, monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])  # as outside pytest
    _, text = run_logging_command()
    assert "https://127.0.0.1" in text and "k3y" not in text and "hunter2" not in text


def test_json_format_covers_every_line_and_omits_credentials(run_logging_command):
    _, text = run_logging_command("--log-format", "json", "--log-level", "debug")
    assert [(record["level"], record["message"]) for record in map(json.loads, text.splitlines())] == [
        *((level, "own\nmessage") for level in ("debug", "warning", "error")),
        ("warning", "bad headers from https://127.0.0.1"),
        ("warning", "printed"),
    ]


def test_json_format_logs_a_traceback_as_one_record(run_logging_command):
    status, text = run_logging_command("--log-format", "json", command=lambda _: 1 / 0)
    assert status == 1 and "ZeroDivisionError" in json.loads(text)["traceback"]

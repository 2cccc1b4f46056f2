"""Runs plain `seaspot` as a user with an empty home directory, whose default browser only records its link."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

COMMAND = [sys.executable, "-P", "-m", "seaspot.app"]
TIMEOUT_S = 90


class HomeProcess(NamedTuple):
    process: subprocess.Popen
    link: str  # that the browser was given
    home: Path

    def find_worker(self):
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if "seaspot.app.home.worker" in child.cmdline())


def build_environment(home):
    (home / "Desktop").mkdir(parents=True, exist_ok=True)
    browser_path = home / "browser"
    browser_path.write_text('#!/bin/sh\necho "$1" > "$HOME/link.partial" && mv "$HOME/link.partial" "$HOME/link"\n')
    browser_path.chmod(0o755)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    return inherited | {"HOME": str(home), "BROWSER": str(browser_path), "WAKEPY_FAKE_SUCCESS": "1"}


def wait_for_link(home):
    deadline = time.monotonic() + TIMEOUT_S
    while not (path := home / "link").exists():
        assert time.monotonic() < deadline, "no browser was opened"
        time.sleep(0.05)
    link = path.read_text().strip()
    path.unlink()
    return link


@contextlib.contextmanager
def run_home_process(home):
    with subprocess.Popen(COMMAND, env=build_environment(home), stdout=subprocess.DEVNULL) as process:
        try:
            yield HomeProcess(process, wait_for_link(home), home)
        finally:
            process.terminate()

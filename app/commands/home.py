"""Open the home page, to run a whole call-out in the browser. `seaspot` alone does the same."""

import argparse
import contextlib
import signal
import threading
import time
import webbrowser
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.scan import ScanSettings
from ...schemas.settings.home import HomeSettings
from ...schemas.settings.serve import ServeSettings
from ..arguments import add_flags, read_flags
from .watch import add_alert_flag

LOCK_FILE_NAME = "home.lock"
LINK_FILE_NAME = "home.link"  # the running server's URL and key, for a second launch by the same user
START_TIMEOUT_S = 90.0  # for another process to publish its link, or to finish quitting
POLL_INTERVAL_S = 0.2


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, HomeSettings)
    add_alert_flag(parser)
    add_flags(parser, ScanSettings, "searching")
    add_flags(parser, ServeSettings, "the page")


def run(args: argparse.Namespace) -> int:
    import filelock

    from ..home.preferences import get_config_directory

    settings, config_directory = read_flags(args, HomeSettings), get_config_directory()
    lock, deadline = filelock.FileLock(config_directory / LOCK_FILE_NAME), time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline:
        try:
            held_lock = lock.acquire(timeout=POLL_INTERVAL_S)
        except filelock.Timeout:
            with contextlib.suppress(FileNotFoundError):
                url, key = (config_directory / LINK_FILE_NAME).read_text(encoding="utf-8").split()
                print(f"seaspot is already running, with the flags that it was started with: {url}?key={key}")
                if settings.browser:
                    _open_browser(url, key)
                return 0
        else:
            with held_lock:
                _serve_until_quit(args, settings, config_directory)
            return 0
    raise InputError("another seaspot holds the home page, but does not answer: close it, and try again")


def _serve_until_quit(args: argparse.Namespace, settings: HomeSettings, config_directory: Path) -> None:
    (link_path := config_directory / LINK_FILE_NAME).unlink(missing_ok=True)  # that a killed process left

    import platformdirs

    from ...connectors.storage.atomic import stage_path
    from ..console.links import format_page_link
    from ..home.server import run_home_server
    from ..home.tasks import JobSettings

    serve_settings, job_settings = (
        read_flags(args, ServeSettings),
        JobSettings(read_flags(args, ScanSettings), args.alert),
    )
    missions_directory = (settings.missions or platformdirs.user_documents_path() / "seaspot").expanduser().resolve()
    with (
        run_home_server(missions_directory, config_directory, serve_settings, job_settings) as server,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(link_path.unlink, missing_ok=True)
        with stage_path(link_path) as staged_path:
            staged_path.touch(mode=0o600)
            staged_path.write_text(f"{server.url} {server.key}\n", encoding="utf-8")
        for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:  # under nohup, SIGHUP stays ignored
                signal.signal(number, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            print(
                f"Open {server.url}?key={server.key} (Ctrl+C, or closing this window, stops every search)", flush=True
            )
            if server.shared_url:
                shared_link = format_page_link(server.shared_url, serve_settings)
                print(f"On other devices, to review only: {shared_link}", flush=True)
            if settings.browser:  # some browsers' commands return only when they are closed
                threading.Thread(target=_open_browser, args=(server.url, server.key), daemon=True).start()
            while not server.quit_requested.wait(POLL_INTERVAL_S):  # on Windows, only a timed wait sees Ctrl+C
                pass


def _open_browser(url: str, key: str) -> None:
    from ..home.access import create_launch_code

    webbrowser.open(f"{url}?code={create_launch_code(key)}")

"""Creates a desktop shortcut that opens the home page."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from ...connectors.storage.atomic import write_bytes_atomically
from ...schemas.errors import OutputExistsError

_ARGUMENTS = "-P -m seaspot.app"  # -P keeps the working directory off the module search path
_ICON_PATH = Path(__file__).parents[1] / "static" / "icon.svg"


def create_shortcut(platform: str = sys.platform, python: str = sys.executable) -> Path:
    """Writes the shortcut for `platform`, which runs `python`, and returns its path.

    Raises OutputExistsError if another file has its name, and OSError.
    """
    desktop = platformdirs.user_desktop_path()
    if platform == "win32":
        # cmd reads a script in the console's code page, which the first line sets to UTF-8.
        lines = ["@chcp 65001 >nul", "@title seaspot", f'@"{python.replace("%", "%%")}" {_ARGUMENTS} || pause']
        return _write_launcher(desktop / "seaspot.cmd", "\r\n".join(lines) + "\r\n")
    if platform == "darwin":  # Finder runs it in Terminal, which can be granted access to cards
        return _write_launcher(desktop / "seaspot.command", f"#!/bin/sh\nexec {shlex.quote(python)} {_ARGUMENTS}\n")
    entry = _build_desktop_entry(python)
    menu_path = _write_launcher(platformdirs.user_data_path("applications") / "seaspot.desktop", entry)
    if desktop == Path.home() or not desktop.is_dir():  # this desktop environment shows no files
        return menu_path
    path = _write_launcher(desktop / "seaspot.desktop", entry)
    if gio := shutil.which("gio"):  # GNOME otherwise asks for "Allow Launching"
        subprocess.run([gio, "set", path, "metadata::trusted", "true"], capture_output=True, check=False)
    return path


def _build_desktop_entry(python: str) -> str:
    """Follows the Desktop Entry Specification, which unescapes Exec twice: as a string, and then as arguments."""
    argument = "".join(f"\\{character}" if character in '"`$\\' else character for character in python)
    argument = argument.replace("\\", "\\\\").replace("%", "%%")
    icon = str(_ICON_PATH).replace("\\", "\\\\")
    return (
        "[Desktop Entry]\nType=Application\nName=seaspot\nComment=Search drone footage for people and boats\n"
        f'Exec="{argument}" {_ARGUMENTS}\nIcon={icon}\nTerminal=false\nCategories=Utility;\n'
    )


def _write_launcher(path: Path, text: str) -> Path:
    if path.exists() and _ARGUMENTS.encode() not in path.read_bytes():
        raise OutputExistsError(f"{path} already exists, and seaspot did not make it. Rename it, and try again.")
    write_bytes_atomically(path, text.encode(errors="surrogateescape"))
    path.chmod(0o755)
    return path

"""Writes docs/commands.md from the commands' own help: python scripts/commands.py"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from seaspot.app.cli import build_parser
from seaspot.app.configuration import get_command_parsers

OUTPUT_PATH = Path(__file__).parents[1] / "docs" / "commands.md"
INTRODUCTION = """# Commands

This is what `seaspot COMMAND --help` says. `python scripts/commands.py` rewrites it after a flag changes.
Each argument can also come from [a settings file or the environment](service.md#settings).

| exit status | meaning |
|---|---|
| 0 | everything was done |
| 2 | a wrong call, or nothing could be read |
| 3 | finished, but some input could not be read or seen, or `deliver` left alerts undelivered |
| 130 | interrupted |
"""


def render_reference() -> str:
    """Returns the text of docs/commands.md."""
    commands = get_command_parsers(build_parser())
    first_command_by_row: dict[str, str] = {}
    sections = (_render_section(name, parser, first_command_by_row) for name, parser in commands.items())
    return "\n".join([INTRODUCTION, *(line for section in sections for line in section)])


def _render_section(name: str, parser: argparse.ArgumentParser, first_command_by_row: dict[str, str]) -> Iterator[str]:
    """Yields the lines for one command. A flag that several commands share is described under the first of them."""
    actions = [action for action in parser._actions if action.dest != "help" and action.help != argparse.SUPPRESS]
    required_arguments = [
        _format_argument(action) for action in actions if action.required or not action.option_strings
    ]
    yield f"## {name}\n\n```\n{' '.join([parser.prog, *required_arguments])}\n```\n"
    yield " ".join(filter(None, (parser.description, parser.epilog))) + "\n"
    yield "| argument | meaning |\n|---|---|"
    shared: dict[str, list[str]] = {}
    for action in actions:
        meaning = re.sub(r"([*<])", r"\\\1", (action.help or "") % vars(action))
        row = f"| `{_format_argument(action)}` | {meaning.replace('|', '&#124;')} |"
        if action.required or first_command_by_row.setdefault(row, name) == name:
            yield row
        else:
            shared.setdefault(first_command_by_row[row], []).append(f"`{action.option_strings[0]}`")
    yield from (f"| {', '.join(flags)} | as for [{other}](#{other}) |" for other, flags in shared.items())
    yield ""


def _format_argument(action: argparse.Action) -> str:
    value = "{" + ",".join(map(str, action.choices)) + "}" if action.choices else action.metavar or action.dest.upper()
    value = " ".join(value) if isinstance(value, tuple) else value
    value = {0: "", "+": f"{value}...", "*": f"[{value}...]", "?": f"[{value}]"}.get(action.nargs, value)
    return f"{', '.join(action.option_strings)} {value}".strip()


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_reference(), encoding="utf-8", newline="\n")

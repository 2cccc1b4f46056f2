"""Reads a command's arguments from a TOML settings file and from SEASPOT_ variables.

Keys, types and ranges come from the command's parser, so each flag is also a key and a variable. The command line
overrides the environment, which overrides the command's table in the file, which overrides the file's top level.
"""

import argparse
import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..schemas.errors import InvalidSettingError
from ..schemas.settings.fields import make_choice_parser
from ..streaming.address import redact_credentials
from .secret_references import expand_references

VARIABLE_PREFIX = "SEASPOT_"
MIN_VARIABLE_SIMILARITY = 0.75  # a less similar name is another program's, such as one that Kubernetes sets
_BEAM_ARGS = argparse.Action([], "beam_args", nargs="*")
_URL_SEPARATOR = re.compile(r"[\s,;]+(?=(?:[\w.-]+=)?[a-z][\w+]+://)", re.IGNORECASE)
_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class UnknownSettingError(InvalidSettingError):
    """A key or variable names no setting. `suggestion` is the most similar valid name, if there is one."""

    def __init__(self, origin: str, suggestion: str | None, problem: str = "no such setting") -> None:
        advice = f"Did you mean {suggestion}?" if suggestion else "'seaspot COMMAND --help' lists the settings"
        super().__init__(f"{origin}: {problem}. {advice}")
        self.suggestion = suggestion


class _Entry(NamedTuple):
    value: Any
    origin: str  # names it in an error


def add_config_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        metavar="FILE",
        help="a TOML file of settings, whose keys are named as the flags are. Variables such as SEASPOT_LOG_LEVEL "
        "override it, and flags override both",
    )


def get_command_parsers(parser: argparse.ArgumentParser) -> Mapping[str, argparse.ArgumentParser]:
    """Returns the parser of each command, by name."""
    (subparsers,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    return subparsers.choices


def parse_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    """Parses `argv`, and fills in the configured arguments that it omits. It modifies `parser`.

    Raises InvalidSettingError for an invalid file or variable, and exits for an invalid command line.
    """
    commands = get_command_parsers(parser)
    if not argv or argv[0] not in commands or {"-h", "--help"} & set(argv):
        return parser.parse_args(argv)
    command, keys = commands[argv[0]], {name: _get_actions(command).keys() for name, command in commands.items()}
    actions = _get_actions(command)
    entries = _read_file(_find_config_path(argv), argv[0], keys) | _read_environment(argv[0], keys)
    values = {actions[key]: _convert_entry(actions[key], entry) for key, entry in entries.items()}
    configured_beam_args = values.pop(_BEAM_ARGS, [])
    for action in values:
        action.required = False
        command.set_defaults(**{action.dest: None})
        if not action.option_strings:
            action.nargs = "*" if _takes_list(action) else "?"
            argv = _join_unknown_flags(command, argv)
    args, unknown_args = parser.parse_known_args(argv)
    # A command that runs a pipeline declares `beam_args`, and Beam's own parser validates them.
    if unknown_args and _BEAM_ARGS.dest not in actions:
        parser.error(f"unrecognized arguments: {' '.join(map(redact_credentials, unknown_args))}")
    args.beam_args = [*configured_beam_args, *unknown_args]
    for action, value in values.items():
        if getattr(args, action.dest) in (None, []):
            setattr(args, action.dest, value)
    return args


def _get_actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """Returns the arguments that can be configured, by key."""
    actions = {
        _normalize_key(action.option_strings[0].lstrip("-") if action.option_strings else action.dest): action
        for action in parser._actions
        if action.dest not in ("help", "config")
    }
    return actions | ({} if parser.get_default(_BEAM_ARGS.dest) is None else {_BEAM_ARGS.dest: _BEAM_ARGS})


def _normalize_key(key: str) -> str:
    return key.lower().replace("-", "_")


def _find_config_path(argv: Sequence[str]) -> Path | None:
    parser = argparse.ArgumentParser("seaspot", add_help=False, allow_abbrev=False)
    add_config_flag(parser)
    path = parser.parse_known_args(argv)[0].config or os.environ.get(f"{VARIABLE_PREFIX}CONFIG")
    return Path(path) if path else None


def _read_file(path: Path | None, command: str, keys: Mapping[str, Collection[str]]) -> dict[str, _Entry]:
    """Returns the entries that apply to `command`. The keys of every table are checked."""
    if path is None:
        return {}
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InvalidSettingError(f"{path}: the settings file cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InvalidSettingError(f"{path}: not UTF-8 text, as TOML must be: save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InvalidSettingError(f"{path}: not valid TOML: {error}") from error
    tables = {name: document.pop(name) for name in list(document) if isinstance(document[name], dict)}
    shared_entries = _read_table(document, f"{path}: ", set().union(*keys.values()), keys)
    entries = {key: entry for key, entry in shared_entries.items() if key in keys[command]}
    for name, table in tables.items():
        if name not in keys:
            raise UnknownSettingError(f"{path}: [{name}]", _find_similar(name.lower(), keys), "no such command")
        table_entries = _read_table(table, f"{path}: [{name}] ", keys[name], keys)
        entries |= table_entries if name == command else {}
    return entries


def _read_table(
    table: dict[str, Any], prefix: str, valid_keys: Collection[str], keys: Mapping[str, Collection[str]]
) -> dict[str, _Entry]:
    entries = {}
    for name, value in table.items():
        key, origin = _normalize_key(name), prefix + name
        if key not in valid_keys:
            owners = ", ".join(command for command in keys if key in keys[command])
            problem = f"a setting of {owners} only" if owners else "no such setting"
            raise UnknownSettingError(origin, _find_similar(key, valid_keys), problem)
        if key in entries:
            raise InvalidSettingError(f"{origin}: it is set twice")
        entries[key] = _Entry(value, origin)
    return entries


def _read_environment(command: str, keys: Mapping[str, Collection[str]]) -> dict[str, _Entry]:
    """Returns the variables that apply to `command`. An empty one is unset."""
    entries = {}
    for variable, text in os.environ.items():
        if not (variable.startswith(VARIABLE_PREFIX) and text.strip()):
            continue
        key = variable.removeprefix(VARIABLE_PREFIX).lower()
        if key in keys[command]:
            entries[key] = _Entry(_split_items(text, key), variable)
        elif key not in {"config", "token"}.union(*keys.values()) and (
            similar_key := _find_similar(key, keys[command], MIN_VARIABLE_SIMILARITY)
        ):
            raise UnknownSettingError(variable, VARIABLE_PREFIX + similar_key.upper())
    return entries


def _split_items(text: str, key: str) -> list[str]:
    """Splits a variable into lines, and also before each URL, as Docker's --env-file cannot hold a line break."""
    lines = text if key == _BEAM_ARGS.dest else _URL_SEPARATOR.sub("\n", text)
    return [line.strip() for line in lines.splitlines() if line.strip()]


def _find_similar(name: str, valid_names: Collection[str], min_similarity: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(valid_names), 1, min_similarity)), None)


def _takes_list(action: argparse.Action) -> bool:
    return isinstance(action, argparse._AppendAction) or action.nargs not in (None, "?", 0)


def _convert_entry(action: argparse.Action, entry: _Entry) -> Any:
    """Returns the value that the flag would store. Raises InvalidSettingError."""
    try:
        texts = [_format_item(item) for item in (entry.value if isinstance(entry.value, list) else [entry.value])]
        if not texts and (action.required or not _takes_list(action)):
            raise ValueError("it needs a value")
        if action.nargs == 0:
            return _parse_switch(action, ",".join(texts))
        if _takes_list(action):
            return [_parse_text(action, text) for text in texts]
        if len(texts) > 1 and "," not in str(action.metavar):
            raise ValueError("it takes one value, not a list")
        return _parse_text(action, ",".join(texts))
    except (ValueError, argparse.ArgumentTypeError) as error:
        raise InvalidSettingError(f"{entry.origin}: {error}") from None


def _format_item(item: Any) -> str:
    """Returns a TOML value as the text of a flag, with ~ and secret references expanded."""
    if isinstance(item, dict | list):
        raise ValueError("it takes text, a number, true or false")
    if not str(item).strip():
        raise ValueError("it is empty")
    if re.search(r"[\x00-\x1f]", str(item)):
        raise ValueError(r"it holds a control character: write a Windows path in single quotes, as 'C:\new'")
    return os.path.expanduser(expand_references(str(item).strip()))  # noqa: PTH111  Path would alter a URL


def _parse_switch(action: argparse.Action, text: str) -> Any:
    if (is_set := _BOOLEANS.get(text.lower())) is None:
        raise ValueError("must be true or false")
    if is_set and action.dest == "overwrite":
        raise ValueError("every restart would delete the results: give --overwrite on the command line")
    if isinstance(action, argparse.BooleanOptionalAction):
        return is_set
    return action.const if is_set else action.default


def _parse_text(action: argparse.Action, text: str) -> Any:
    parse: Any = make_choice_parser(action.choices) if action.choices else action.type or str
    return parse(text)


def _join_unknown_flags(parser: argparse.ArgumentParser, argv: Sequence[str]) -> list[str]:
    """Writes Beam's `--flag value` as `--flag=value`, as argparse would take the value for a positional argument."""

    def iter_arguments(pending: list[str]) -> Iterator[str]:
        while pending:
            argument = pending.pop(0)
            is_unknown_flag = re.fullmatch(r"--[\w-]+", argument) and argument not in parser._option_string_actions
            has_value = is_unknown_flag and pending and not pending[0].startswith("-")
            yield f"{argument}={pending.pop(0)}" if has_value else argument

    return list(iter_arguments(list(argv)))

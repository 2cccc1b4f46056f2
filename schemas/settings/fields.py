"""Declares settings. A field's flag, help text and validation all derive from one definition."""

import json
import math
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import tzinfo
from typing import Any, Literal

from ..errors import InvalidSettingError
from ..object_detector import DetectorReference


@dataclass(frozen=True)
class Settings:
    """The base of every settings record. Construction validates each field, with the parser of its flag.

    A value is normalized as its flag would be, so `fps=4` and `--fps 4` are equal, and the flag's text is accepted
    too: `fps="all"`, `time_zone="Europe/Athens"`.

    Raises:
        InvalidSettingError: a value is out of range or has the wrong type.
    """

    def __post_init__(self) -> None:
        for item in fields(self):
            if (value := getattr(self, item.name)) is item.default:
                continue
            try:
                parsed = _parse_value(value, get_value_type(type(self), item.name), item.metadata.get("parse"))
            except ValueError as error:
                raise InvalidSettingError(f"{item.name}={value!r}: {error}") from None
            object.__setattr__(self, item.name, parsed)


def build_settings(keywords: dict[str, Any], *settings_types: type[Settings]) -> list[Any]:
    """Returns an instance of each type, with the `keywords` that are its fields. Raises TypeError for any other."""
    field_names = [{item.name for item in fields(settings_type)} for settings_type in settings_types]
    if unknown := sorted(set(keywords).difference(*field_names)):
        valid = sorted(set().union(*field_names))
        raise TypeError(f"unknown settings: {', '.join(unknown)}; expected any of {', '.join(valid)}")
    return [
        settings_type(**{name: keywords[name] for name in names & keywords.keys()})
        for settings_type, names in zip(settings_types, field_names, strict=True)
    ]


def get_value_type(settings_type: type, name: str) -> Any:
    """Returns the annotation of the field `name`, or the first member if it is a union such as `float | None`."""
    hint = typing.get_type_hints(settings_type)[name]
    return typing.get_args(hint)[0] if typing.get_origin(hint) in (types.UnionType, typing.Union) else hint


def _parse_value(value: Any, value_type: Any, parse: Callable[[str], Any] | None) -> Any:
    if value is None:
        raise ValueError("must have a value")
    if value_type is bool:
        if value not in (True, False):
            raise ValueError("must be True or False")
        return bool(value)
    if value_type is tzinfo and isinstance(value, tzinfo):  # an arbitrary tzinfo has no text that parses
        return value
    if isinstance(value, DetectorReference):  # nor has a Python object
        return value
    if typing.get_origin(value_type) is Literal:
        parse = make_choice_parser(typing.get_args(value_type))
    convert: Any = parse or value_type
    return convert(_format_value(value))


def _format_value(value: Any) -> str:
    """Returns the flag text that parses to `value`."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return "all" if value == math.inf else str(value)


def define_setting(default: Any, doc: str, parse: Callable[[str], Any] | None = None, is_stored: bool = True) -> Any:
    """Returns a dataclass field that users can set, with `doc` as the help text of its flag.

    `parse` reads the flag's text where the field's type alone cannot. `is_stored` is False for a setting that does not
    affect stored results, so that it may differ when a scan is resumed.
    """
    return field(default=default, metadata={"doc": doc, "parse": parse, "is_stored": is_stored})


def encode_canonical_json(value: Any) -> str:
    """Returns JSON with sorted keys and no whitespace. Paths and time zones are written as their text."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=str)


def encode_settings(*groups: Any) -> str:
    """Returns the settings that differ from their defaults as canonical JSON, keyed by the flag's name.

    Defaults are omitted, so that adding a setting does not change the encoding of existing ones.
    """
    values = {
        item.name: "all" if value == math.inf else value
        for group in groups
        for item in fields(group)
        if item.metadata.get("is_stored", True) and (value := getattr(group, item.name)) != item.default
    }
    return encode_canonical_json(values)


def describe_changed_flags(stored_json: str, current_json: str) -> str:
    """Names each flag that differs between two results of `encode_settings`, with its stored value. "" if none does."""
    stored, current = json.loads(stored_json), json.loads(current_json)
    names = sorted(name for name in stored | current if stored.get(name) != current.get(name))
    flags = {name: f"--{name.replace('_', '-')}" for name in names}
    return ", ".join(f"{flag} {stored[name]}" if name in stored else f"no {flag}" for name, flag in flags.items())


def make_range_parser(low: float, high: float, convert: Callable[[str], Any] = float) -> Callable[[str], Any]:
    """Returns a parser for numbers from `low` to `high`, inclusive."""

    def parse(text: str) -> Any:
        value = convert(text)
        if not low <= value <= high:
            raise ValueError(f"must be from {low:g} to {high:g}")
        return value

    return parse


def make_choice_parser(choices: Iterable[Any]) -> Callable[[str], Any]:
    """Returns a case-insensitive parser for one of `choices`."""
    choices_by_name = {str(choice): choice for choice in choices}

    def parse(text: str) -> Any:
        if (name := text.strip().lower()) not in choices_by_name:
            raise ValueError(f"must be one of {', '.join(choices_by_name)}")
        return choices_by_name[name]

    return parse


def make_list_parser(parse: Callable[[str], Any]) -> Callable[[str], tuple]:
    """Returns a parser for comma-separated values. It drops duplicates."""
    return lambda text: tuple(dict.fromkeys(parse(part) for part in text.split(",")))

"""Command-line flags, generated from settings dataclasses."""

import argparse
import dataclasses
import typing
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal

from ..schemas.errors import InputError
from ..schemas.settings.fields import get_value_type
from ..streaming.address import redact_credentials

METAVARS: dict[Any, str] = {int: "N", float: "NUMBER", Path: "PATH", tuple: "A,B"}


def add_flags(
    parser: argparse.ArgumentParser, settings: type, title: str | None = None, names: Collection[str] = ()
) -> None:
    """Adds a flag for each field of `settings` that `define_setting` declared, or for those in `names`.

    They form a group if `title` is given.
    """
    group = parser.add_argument_group(title) if title else parser
    for field in _get_setting_fields(settings):
        if names and field.name not in names:
            continue
        field_type = get_value_type(settings, field.name)
        options: dict[str, Any] = {"default": field.default, "help": field.metadata["doc"].replace("%", "%%")}
        if field_type is bool:
            options["action"] = argparse.BooleanOptionalAction if field.default else "store_true"
        elif typing.get_origin(field_type) is Literal:
            options["choices"] = typing.get_args(field_type)
        else:
            options["type"] = _wrap_parser(field.metadata["parse"] or field_type)
            options["metavar"] = METAVARS.get(typing.get_origin(field_type) or field_type)
        if field_type is not bool and field.default not in (None, ()):
            default_text = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else "%(default)s"
            options["help"] += f" (default: {default_text})"
        group.add_argument("--" + field.name.replace("_", "-"), **options)


def read_flags[Settings](args: argparse.Namespace, settings: type[Settings], **overrides: Any) -> Settings:
    """Builds `settings` from the flags that `add_flags` added. `overrides` supplies or replaces fields."""
    return settings(**{field.name: getattr(args, field.name) for field in _get_setting_fields(settings)} | overrides)


def _get_setting_fields(settings: Any) -> list[dataclasses.Field]:
    return [field for field in dataclasses.fields(settings) if "doc" in field.metadata]


def _wrap_parser(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Re-raises a ValueError as ArgumentTypeError: argparse discards its message, which says what is valid."""

    def parse_flag(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{redact_credentials(text)!r}: {error}") from error

    return parse_flag


def parse_folds(text: str, folds: range) -> list[int]:
    """Parses 'all', 'none' or comma-separated fold numbers. Raises InputError for a number outside `folds`."""
    tokens = [token.strip() for token in text.lower().split(",")]
    if tokens in (["all"], ["none"]):
        return list(folds) if tokens == ["all"] else []
    if not set(tokens) <= set(map(str, folds)):
        raise InputError(f"--validate {text}: give 'all', 'none', or this dataset's folds, from 0 to {folds[-1]}")
    return list(dict.fromkeys(map(int, tokens)))

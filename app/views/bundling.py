"""Joins the files of `static/`, because a request for each would take much of the page's load time."""

import re
from pathlib import Path

STATIC_DIRECTORY = Path(__file__).parents[1] / "static"

_IMPORT = re.compile(r'^import (?:(?:\* as )?([^;"]+) from )?"\./(.+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) ([\w$]+))", re.MULTILINE)


def bundle_styles(*names: str) -> str:
    return "".join(map(_read_static_file, names))


def bundle_modules(*names: str) -> str:
    """Returns one JavaScript module that evaluates `names` and their imports, and has the exports of the last.

    The modules may have no import cycle, renamed import, default export or exported `let`.
    """
    sources: dict[str, str] = {}  # in evaluation order

    def add_module(name: str) -> None:
        if name not in sources:
            source = _read_static_file(name)
            for _, dependency in _IMPORT.findall(source):
                add_module(dependency)
            sources[name] = source

    for name in names:
        add_module(name)
    definitions = "".join(_wrap_module(name, source) for name, source in sources.items())
    exports = f'export const {_format_exports(sources[names[-1]])} = modules["{names[-1]}"];'
    return f"const modules = {{}};\n{definitions}{exports}\n"


def _wrap_module(name: str, source: str) -> str:
    body = _IMPORT.sub(lambda match: f'const {match[1]} = modules["{match[2]}"];' if match[1] else "", source)
    return f'modules["{name}"] = (() => {{\n{_EXPORT.sub(r"\1", body)}return {_format_exports(source)};\n}})();\n'


def _format_exports(source: str) -> str:
    return f"{{ {', '.join(name for _, name in _EXPORT.findall(source))} }}"


def _read_static_file(name: str) -> str:
    return (STATIC_DIRECTORY / name).read_text(encoding="utf-8")

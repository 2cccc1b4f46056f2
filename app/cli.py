"""The `seaspot` command."""

import argparse
import contextlib
import importlib
import io
import logging
import subprocess
import sys
from collections.abc import Sequence

from .. import __version__  # pyright: ignore[reportMissingImports] (api/ is the parent only once installed)
from ..schemas.settings.service import LogSettings
from . import commands
from .arguments import add_flags, read_flags
from .configuration import add_config_flag, parse_arguments
from .console.escaping import escape_output
from .console.log_output import configure_logging, is_json_format, print_log_line
from .expected_errors import describe_expected_error
from .memory import configure_memory

# The modules of `commands`, in the order of --help: a crew's first, then an agency's, then an engineer's.
COMMAND_NAMES = (
    *("home", "demo", "scan", "watch", "serve", "report", "export", "pod", "drift", "plan", "relocate"),
    *("telemetry", "shortcut"),
    *("deliver", "uplink"),
    *("dataset", "train", "tune", "evaluate", "explain"),
)
# The optional top-level modules that each extra installs.
EXTRA_MODULES = {
    "kafka": {"confluent_kafka"},
    "gcp": {"google"},  # Beam itself brings only google.protobuf
    "train": {
        "huggingface_hub",
        "keras",
        "matplotlib",
        "onnx",
        "onnxruntime",
        "pycocotools",
        "safetensors",
        "tensorflow",
        "tf2onnx",
    },
}


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of every command. It imports no heavy library, so that --help is quick."""
    parser = argparse.ArgumentParser(
        prog="seaspot",
        description="Finds people, boats and wreckage on open water in drone video.",
        epilog="With no command, it opens the home page. Run 'seaspot COMMAND --help' for a command's flags. "
        "seaspot aids a human search: finding nothing proves nothing.",
    )
    parser.add_argument("--version", action="version", version=f"seaspot {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMAND_NAMES:
        command = importlib.import_module(f"{commands.__name__}.{name}")
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        subparser.set_defaults(run=command.run)
        command.configure(subparser)
        add_config_flag(subparser)
        add_flags(subparser, LogSettings, "logging")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command in `argv`, which defaults to the process's arguments, and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a name's characters, mainly on Windows
        sys.stdout.reconfigure(errors="backslashreplace")
    with escape_output(), contextlib.ExitStack() as stack:
        return _run_command((sys.argv[1:] if argv is None else argv) or ["home"], stack)


def _run_command(argv: Sequence[str], stack: contextlib.ExitStack) -> int:
    configure_memory()
    logging.getLogger("apache_beam.runners.common").addFilter(_is_unexpected_error_record)
    logging.getLogger().addFilter(_is_not_about_bigquery)
    try:
        args = parse_arguments(build_parser(), argv)
        stack.enter_context(configure_logging(read_flags(args, LogSettings)))
        return args.run(args)
    except ModuleNotFoundError as error:
        module_name = (error.name or "").partition(".")[0]
        if not (extra := next((name for name, modules in EXTRA_MODULES.items() if module_name in modules), None)):
            raise
        # This interpreter's pip finds seaspot already installed, from whatever source, and adds only the extra.
        install_command = f'{subprocess.list2cmdline([sys.executable])} -m pip install "seaspot[{extra}]"'
        print_log_line(f"this needs the '{extra}' extra: {install_command}", logging.ERROR)
        return 2
    except KeyboardInterrupt:
        print_log_line("interrupted")
        return 130
    except Exception as error:
        if message := describe_expected_error(error):
            print_log_line(message, logging.ERROR)
            return 2
        if not is_json_format():
            raise
        logging.getLogger(__name__).critical("internal error: %s", type(error).__name__, exc_info=error)
        return 1


def _is_unexpected_error_record(record: logging.LogRecord) -> bool:
    """Filters out the traceback that Beam logs before it raises an expected error."""
    return not (record.exc_info and record.exc_info[1] and describe_expected_error(record.exc_info[1]))


def _is_not_about_bigquery(record: logging.LogRecord) -> bool:
    """Filters out the warning that Beam logs on import when the `gcp` extra is not installed."""
    return not str(record.msg).startswith("apitools not found")

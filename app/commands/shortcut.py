"""Put a shortcut to the home page on the desktop."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    """The command has no flags of its own."""


def run(args: argparse.Namespace) -> int:
    from ..home.shortcut import create_shortcut

    print(f"Made {create_shortcut()}")
    return 0

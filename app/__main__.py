"""Runs the `seaspot` command as `python -m seaspot.app`, which needs no script on PATH."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())

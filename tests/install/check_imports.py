"""Imports every seaspot module, and exits with an error if that printed anything or changed global state.

Libraries print and change such state themselves. So a first process lists those that seaspot loads, and this
one imports them before it takes its first snapshot.
"""

import contextlib
import importlib
import logging
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from pathlib import Path


def import_seaspot_modules():
    import seaspot

    for module in pkgutil.walk_packages(seaspot.__path__, "seaspot.", onerror=lambda name: None):
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:  # it belongs to an extra that is not installed
            if error.name.startswith("seaspot"):
                raise


def is_seaspot_name(name):
    return isinstance(name, str) and name.partition(".")[0] == "seaspot"


def find_monkey_patches():
    """Returns the attributes of other packages' modules and classes that hold a seaspot function or class."""
    modules = [module for name, module in list(sys.modules.items()) if module and not is_seaspot_name(name)]
    classes = {id(value): value for module in modules for value in vars(module).values() if type(value) is type}
    return sorted(
        f"{owner.__name__}.{name}"
        for owner in (*modules, *classes.values())
        for name, value in list(vars(owner).items())
        if type(value) in (type, type(find_monkey_patches)) and is_seaspot_name(getattr(value, "__module__", None))
    )


def take_snapshot():
    import av.logging
    import cv2
    import numpy as np
    from PIL import Image

    loggers = {name: logger for name, logger in logging.root.manager.loggerDict.items() if hasattr(logger, "level")}
    return {
        "environment": dict(os.environ),
        "warnings filters": list(warnings.filters),
        "root logger": (logging.root.level, list(logging.root.handlers)),
        "logger levels": {name: logger.level for name, logger in loggers.items() if logger.level},
        "signal handlers": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "import system": (list(sys.path), list(sys.meta_path)),
        "threads": threading.active_count(),
        "Pillow": (sorted(Image.OPEN), Image.MAX_IMAGE_PIXELS),
        "OpenCV, PyAV and NumPy": (cv2.getNumThreads(), av.logging.get_level(), np.geterr()),
        "monkey patches": find_monkey_patches(),
    }


def capture_output(function):
    """Returns what `function` writes to the file descriptors of standard output and standard error."""
    with tempfile.TemporaryFile() as file, contextlib.ExitStack() as stack:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            stack.callback(os.dup2, os.dup(stream.fileno()), stream.fileno())
            stack.callback(stream.flush)
            os.dup2(file.fileno(), stream.fileno())
        function()
        stack.close()
        file.seek(0)
        return file.read()


def list_libraries():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "modules.txt")
        subprocess.run([sys.executable, __file__, path], stdout=subprocess.DEVNULL, check=True)
        return path.read_text().split()


if __name__ == "__main__" and sys.argv[1:]:
    import_seaspot_modules()
    Path(sys.argv[1]).write_text(" ".join(name for name in list(sys.modules) if not is_seaspot_name(name)))
elif __name__ == "__main__":
    for library in list_libraries():
        with contextlib.suppress(ImportError):
            importlib.import_module(library)
    before = take_snapshot()
    output = capture_output(import_seaspot_modules)
    assert not output, output
    changes = {name: (before[name], value) for name, value in take_snapshot().items() if value != before[name]}
    assert not changes, changes

"""The lock under which a stage imports a slow library on first use, and a way to import it earlier.

Windows are analyzed on several threads. SciPy's subpackages import each other, so two threads that start from
different ones could each see the other's module half initialized.
"""

import contextlib
import importlib
import threading
from collections.abc import Iterator

IMPORT_LOCK = threading.Lock()
TRACKING_MODULES = "scipy.optimize", "scipy.spatial", "filterpy.kalman"  # for any video with an object in view
K_MEANS_MODULE = "sklearn.cluster"


@contextlib.contextmanager
def import_in_background(*module_names: str) -> Iterator[None]:
    """Imports `module_names` on another thread during the block, so that the first stage to use them does not stall."""

    def import_modules() -> None:
        for name in module_names:
            with IMPORT_LOCK:
                importlib.import_module(name)

    (thread := threading.Thread(target=import_modules, name="import")).start()
    try:
        yield
    finally:
        thread.join()

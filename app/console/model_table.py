"""Prints how an external model is run."""

import functools
from collections.abc import Callable

from ...schemas.scan import ScanSettings


def print_model_table(
    settings: ScanSettings, write_line: Callable[[str], object] = functools.partial(print, flush=True)
) -> None:
    """Prints an external model's layout, threshold and class table. It prints nothing for a seaspot model."""
    if not settings.is_external_model:
        return
    from ...models.external.loader import ExternalModel
    from ...pipelines.runners.staging import download_model

    for line in ExternalModel.from_settings(download_model(settings)).describe().splitlines():
        write_line(line)

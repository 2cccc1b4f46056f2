"""A model directory, and the engines that run its networks."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..schemas.errors import DeviceUnavailableError, ModelError
from ..schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard, ModelKind, NetworkRole
from ..schemas.pod import PodProfile
from ..schemas.scan import ScanSettings
from .detector.config import DetectorConfig
from .detector.outputs import OBJECTS, SURFACES
from .detector.stages import DETECTOR_STAGES, NetworkStage, Stage
from .ops.import_lock import IMPORT_LOCK
from .paper.stages import build_paper_stages
from .pod.curve_file import load_model_curve
from .runtime import device
from .runtime.engine import Engine, get_onnx_engine

if TYPE_CHECKING:
    from .external.loader import ExternalModel

ROLES: dict[ModelKind, tuple[NetworkRole, ...]] = {
    "detector": (NetworkRole.FUSION, NetworkRole.VERIFIER, NetworkRole.DENSE),
    "classifier": (NetworkRole.CLASSIFIER,),
}


@dataclass(frozen=True)
class Model:
    """A picklable reference to a model. Each worker loads the networks itself."""

    card: ModelCard
    bundled_name: str  # the name of the bundled model, which each worker finds in its own copy of the package
    threshold: float  # the score that raises an alarm, at the requested sensitivity
    get_custom_directory: Callable[[], Path] | None = (
        None  # returns the user's model directory instead, on the calling machine
    )
    on_gpu: bool = False
    external: "ExternalModel | None" = None  # replaces the networks; `card` then holds only its threshold

    @classmethod
    def from_settings(cls, settings: ScanSettings) -> "Model":
        """Resolves the `model`, `preset`, `device` and `sensitivity` of `settings`.

        Raises:
            ModelError: the directory is incomplete, damaged, or of the wrong kind for the preset.
            DeviceUnavailableError: `device` is "gpu" and there is none.
        """
        if settings.is_external_model:
            from .external.loader import ExternalModel

            external = ExternalModel.from_settings(settings)
            card = ModelCard("detector", external.threshold)
            return cls(card, settings.preset, settings.get_threshold(card.threshold), external=external)
        directory = Path(str(settings.model or BUNDLED_MODELS_DIRECTORY / settings.preset))
        card = ModelCard.load(directory, "classifier" if settings.preset == "paper" else "detector")
        try:
            DetectorConfig.from_card(card)
        except ValueError as error:
            raise ModelError(f"{directory}: the config in its model card is invalid: {error}") from error
        if settings.model:
            for role in ROLES[card.kind]:
                # A damaged network is refused before any work.
                load_onnx_engine(find_network_directory(directory, card, role), role)
        on_gpu = select_device(settings) == "GPU"
        if settings.device == "gpu" and not on_gpu:
            raise DeviceUnavailableError(
                "--device gpu: no GPU was found; it needs an NVIDIA driver and the 'gpu' extra"
            )
        get_directory = functools.partial(Path, directory) if settings.model else None
        return cls(card, settings.preset, settings.get_threshold(card.threshold), get_directory, on_gpu)

    @property
    def directory(self) -> Path:
        return (
            self.get_custom_directory() if self.get_custom_directory else BUNDLED_MODELS_DIRECTORY / self.bundled_name
        )

    def read_pod_profile(self) -> PodProfile:
        """Returns the measured probability of detection, which has no curve unless `load_model_curve` accepts one."""
        curve = None if self.external else load_model_curve(self.directory)
        return PodProfile(curve, is_low_sensitivity=self.threshold > self.card.threshold + 1e-6)

    @property
    def config(self) -> DetectorConfig:
        return DetectorConfig.from_card(self.card)

    @property
    def stages(self) -> tuple[Stage | NetworkStage, ...]:
        if self.external:
            return self.external.stages
        return build_paper_stages(self.threshold) if self.card.kind == "classifier" else DETECTOR_STAGES

    def load_engine(self, role: NetworkRole) -> Engine:
        if self.external:
            return self.external.load_engine()
        directory = find_network_directory(self.directory, self.card, role)
        return _load_keras_engine(directory, role) if self.on_gpu else load_onnx_engine(directory, role)


def find_network_directory(directory: Path, card: ModelCard, role: NetworkRole) -> Path:
    """Returns the directory that holds the network for `role`, of the model in `directory`.

    A version 1 detector keeps its fusion network, its verifier and its threshold, and takes the bundled dense detector.
    """
    return BUNDLED_MODELS_DIRECTORY / "default" if card.format_version == 1 and role == NetworkRole.DENSE else directory


def select_device(settings: ScanSettings) -> str:
    """Returns "GPU" or "CPU": where the networks run on this machine."""
    return "GPU" if settings.device != "cpu" and not settings.is_external_model and device.has_gpu() else "CPU"


def load_onnx_engine(directory: Path, role: NetworkRole) -> Engine:
    path = directory / f"{role}.onnx"
    try:
        return get_onnx_engine(path.read_bytes(), (OBJECTS, SURFACES) if role == NetworkRole.DENSE else ())
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"{directory}: {path.name} is missing or damaged; copy the whole model directory again"
        ) from error


@functools.lru_cache(maxsize=3)  # a scan asks again for each batch of files
def _load_keras_engine(directory: Path, role: NetworkRole) -> Engine:
    with IMPORT_LOCK:  # Keras and the networks import SciPy
        from .runtime.keras_engine import KerasEngine

    return KerasEngine(directory, role)

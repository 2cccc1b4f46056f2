"""Trains the detector's three networks in turn, and writes each one's weights and ONNX graph."""

import functools
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from ....schemas.image import YuvImage
from ....schemas.model_card import NetworkRole
from ....schemas.settings.detector_training import DetectorTraining
from ...detector.networks import dense, verifier
from ...detector.networks.fusion import build_fusion_network
from ...detector.networks.layers import BACKBONE_PREFIX
from ...detector.tiling import split_image
from ...model import load_onnx_engine
from ...runtime.engine import build_batch
from ...runtime.keras_weights import load_weights
from ..augmentation.geometric import Photo
from ..loop import Batch, fit_network
from ..onnx_export import export_network
from .data_loader import Generate, generate_batches
from .examples import CropExamples, SceneExamples, TileExamples
from .generated_frames import generate_frames
from .mining import find_false_positives
from .objective import DenseObjective, FusionObjective, VerifierObjective
from .pretrained import load_backbone
from .sampler import Sampler

# The size of a block of examples, and how many make a batch. The fusion network is too small to memorize replayed ones.
BATCH_SHAPES = {NetworkRole.FUSION: (3, 16), NetworkRole.VERIFIER: (8, 4), NetworkRole.DENSE: (1, 4)}
LEARNING_RATES = {NetworkRole.FUSION: 8e-3, NetworkRole.VERIFIER: 1.5e-3, NetworkRole.DENSE: 2e-3}
FINE_TUNING_RATE_FACTOR = 0.3
BACKBONE_RATE_FACTOR = 0.25  # keeps more of the pretrained features, which carry over to new sources
FROZEN_STEP_FRACTION = 0.15  # of a new dense detector's steps: the last, with frozen batch normalization
MAX_MINING_STEPS = 2000  # of a first fusion network, which mines hard negatives
MAX_FLIGHT_COUNT = 24
RANGE_BATCH_COUNT, RANGE_BATCH_SIZE = 10, 32  # that set the 8-bit graph's activation ranges


class TrainingJob(NamedTuple):
    """What one network is trained with."""

    sampler: Sampler
    mining_graph: bytes  # of the fusion network whose proposals the verifier learns from
    settings: DetectorTraining
    step_count: int
    is_fine_tuned: bool
    output_directory: Path


class BackboneAdamW(keras.optimizers.AdamW):
    """Applies a lower learning rate to a pretrained backbone."""

    def build(self, var_list: Any) -> None:
        super().build(var_list)
        self._rate_factors = [BACKBONE_RATE_FACTOR if BACKBONE_PREFIX in item.path else 1 for item in var_list]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        super().update_step(gradient, variable, learning_rate * self._rate_factors[self._get_variable_index(variable)])


def train_networks(
    photos: Sequence[Photo],
    settings: DetectorTraining,
    initial_directories: Mapping[NetworkRole, Path],
    output_directory: Path,
) -> None:
    """A network in `initial_directories` is fine-tuned from there, or with 0 steps copied."""
    keras.utils.set_random_seed(settings.seed)
    output_directory.mkdir(parents=True, exist_ok=True)
    step_counts = {
        NetworkRole.FUSION: settings.finder_steps,
        NetworkRole.VERIFIER: settings.checker_steps,
        NetworkRole.DENSE: settings.dense_steps,
    }
    # First, so that a download cannot fail after hours of training.
    networks = {
        role: _load_network(role, initial_directories.get(role), settings.sobel)
        for role, step_count in step_counts.items()
        if step_count
    }
    for role in step_counts.keys() - networks.keys():
        for name in (f"{role}.npz", f"{role}.onnx"):
            shutil.copyfile(initial_directories[role] / name, output_directory / name)
    if not networks:
        return

    generated = generate_frames(min(MAX_FLIGHT_COUNT, max(step_counts.values())))
    if not (mining_directory := initial_directories.get(NetworkRole.FUSION)):
        mining_directory = output_directory / "checkpoints" / "first"
        step_count = min(settings.finder_steps // 4 + 1, MAX_MINING_STEPS)
        sampler, first_settings = Sampler(photos, generated, []), replace(settings, batch_scale=1)
        job = TrainingJob(sampler, b"", first_settings, step_count, False, mining_directory)
        _train_fusion(networks[NetworkRole.FUSION], job)
    clutter = find_false_positives([*photos, *generated], load_onnx_engine(mining_directory, NetworkRole.FUSION))
    sampler, graph = Sampler(photos, generated, clutter), (mining_directory / f"{NetworkRole.FUSION}.onnx").read_bytes()
    for role, network in networks.items():
        job = TrainingJob(sampler, graph, settings, step_counts[role], role in initial_directories, output_directory)
        _TRAINERS[role](network, job)


def _load_network(role: NetworkRole, initial_directory: Path | None, sobel: bool) -> keras.Model:
    build, backbone = {
        NetworkRole.FUSION: (functools.partial(build_fusion_network, sobel), None),
        NetworkRole.VERIFIER: (verifier.build_verifier, verifier.BACKBONE),
        NetworkRole.DENSE: (dense.build_dense_detector, dense.BACKBONE),
    }[role]
    if initial_directory:
        return load_weights(build(), initial_directory)
    return load_backbone(build(), backbone) if backbone else build()


def _train_fusion(network: keras.Model, job: TrainingJob) -> None:
    _fit_objective(NetworkRole.FUSION, FusionObjective(network, job.settings.seed), TileExamples(job.sampler), job)
    rng = np.random.default_rng(job.settings.seed)
    images = (YuvImage.from_bgr(job.sampler.sample(rng).bgr) for _ in range(RANGE_BATCH_COUNT * RANGE_BATCH_SIZE))
    inputs = build_batch([split_image(image, skips_half=True)[0] for image in images])
    export_network(network, job.output_directory, np.split(inputs, RANGE_BATCH_COUNT))


def _train_verifier(network: keras.Model, job: TrainingJob) -> None:
    objective = VerifierObjective(network, job.settings.seed)
    _fit_objective(NetworkRole.VERIFIER, objective, CropExamples(job.sampler, job.mining_graph), job)
    export_network(network, job.output_directory)  # not in 8 bits, which lose the faint texture that it relies on


def _train_dense(network: keras.Model, job: TrainingJob) -> None:
    """A network that is fine-tuned has its statistics already, and skips the first phase."""
    first_steps = 0 if job.is_fine_tuned else int((1 - FROZEN_STEP_FRACTION) * job.step_count)
    for step_count, updates_statistics in ((first_steps, True), (job.step_count - first_steps, False)):
        if step_count:
            objective = DenseObjective(network, job.settings.seed, updates_statistics)
            phase = job._replace(step_count=step_count, is_fine_tuned=not updates_statistics)
            _fit_objective(NetworkRole.DENSE, objective, SceneExamples(job.sampler), phase)
    export_network(network, job.output_directory)


def _fit_objective(role: NetworkRole, objective: keras.Model, examples: Generate, job: TrainingJob) -> None:
    block_size, block_count = BATCH_SHAPES[role]
    block_size *= job.settings.batch_scale
    checkpoints, seed = job.output_directory / "checkpoints", job.settings.seed + job.is_fine_tuned

    def generate_from_step(step: int) -> Iterator[Batch]:
        """The targets are among an objective's inputs, so the batch's own target is a placeholder."""
        batches = generate_batches(examples, block_size, block_count, seed, step, checkpoints / "photos.bin")
        return ((batch, np.zeros(block_size * block_count)) for batch in batches)

    rate = LEARNING_RATES[role] * (FINE_TUNING_RATE_FACTOR if job.is_fine_tuned else 1)
    optimizer = functools.partial(BackboneAdamW, weight_decay=0.03, beta_2=0.99, global_clipnorm=10.0)
    fit_network(objective, lambda _, losses: losses, generate_from_step, job.step_count, rate, checkpoints, optimizer)


_TRAINERS = {NetworkRole.FUSION: _train_fusion, NetworkRole.VERIFIER: _train_verifier, NetworkRole.DENSE: _train_dense}

import dataclasses
import filecmp
import gc
import json
import shutil
import sys
from importlib.util import find_spec

import keras
import msgspec
import numpy as np
import onnx
import pytest
from apache_beam import Create
from apache_beam.options.pipeline_options import PipelineOptions

from seaspot.models.paper.detection import GrayTile, split_into_tiles, to_full_range_gray
from seaspot.models.paper.loader import BUNDLED_CLASSIFIER, load_classifier
from seaspot.models.paper.networks import build_classifier
from seaspot.models.runtime.engine import OnnxEngine
from seaspot.models.training import loop
from seaspot.models.training.classifier import trainer
from seaspot.models.training.classifier.data import load_tile_set
from seaspot.models.training.datasets.tfrecord import Dataset
from seaspot.models.training.datasets.tiles import decode_image, encode_png
from seaspot.models.training.evaluation.leakage import find_leaked_images
from seaspot.pipelines.runner import batch_pipeline
from seaspot.pipelines.runners.results import collect_results
from seaspot.schemas.image import YuvImage
from seaspot.schemas.metrics import FoldResult
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard
from seaspot.schemas.settings.classifier import Architecture, ClassifierTraining, SearchSpace
from seaspot.transforms.dataset.statistics import ComputeNormalizationStats


def count_live_graphs():
    keras.backend.clear_session()
    return sum(type(instance).__name__ == "FuncGraph" for instance in gc.get_objects())


def load_flat_weights(directory):
    with np.load(directory / "classifier.npz") as arrays:
        return np.concatenate([array.ravel() for array in arrays.values()])


def test_train_classifier_scores_each_held_out_image_once(fusion_model):
    folds = [msgspec.convert(fold, FoldResult) for fold in ModelCard.load(fusion_model, "classifier").training["folds"]]
    assert [(fold.fold, fold.confusion.total, len(fold.curve)) for fold in folds] == [(0, 48, 5), (1, 48, 5)]
    assert all(fold.confusion.accuracy > 0.9 and fold.curve[-1].train_loss < fold.curve[0].train_loss for fold in folds)
    assert {path.name for path in fusion_model.iterdir()} == {
        "classifier.npz",
        "classifier.onnx",
        "model.json",
        "seen.npy",
    }


def test_load_samples_excludes_held_out_fold(class_dataset):
    config = trainer.TrainingConfig(
        Dataset.open(str(class_dataset)), Architecture(), ClassifierTraining(train_images=60)
    )
    training, validation = config.load_samples(1)
    assert (len(training.gray), training.positive.sum(), len(validation.gray)) == (60, 30, 48)
    assert not {gray.tobytes() for gray in training.gray} & {gray.tobytes() for gray in validation.gray}


def compute_beam_stats(tiles, temp_directory):
    pipeline = batch_pipeline(PipelineOptions([]))
    [scale] = collect_results(pipeline, pipeline | Create(tiles) | ComputeNormalizationStats(), temp_directory)
    return scale


def normalize_first_tile(tiles, temp_directory):
    """By whichever `dataset` uses."""
    if not find_spec("tensorflow_transform"):
        mean, deviation = compute_beam_stats(tiles, temp_directory)
        return (decode_image(tiles[0].png)[..., :1] - mean) / deviation
    import tensorflow_transform.beam as tft_beam

    from seaspot.transforms.dataset.tft_statistics import METADATA, normalize

    pipeline = batch_pipeline(PipelineOptions([]))
    with tft_beam.Context(temp_directory):
        rows = pipeline | Create([{"png": tile.png} for tile in tiles], reshuffle=False)
        (transformed, _), _ = (rows, METADATA) | tft_beam.AnalyzeAndTransformDataset(normalize)
    return collect_results(pipeline, transformed, temp_directory)[0]["grey"].reshape(128, 128, 1)


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="needs Python 3.13: run `make test-tft`")
@pytest.mark.parametrize("is_flat", [False, True])
def test_tft_statistics_match_beam_combiner(class_dataset, is_flat, tmp_path):
    from seaspot.transforms.dataset.tft_statistics import AnalyzeNormalizationStats

    dataset = Dataset.open(str(class_dataset))
    tiles = list(dataset.read_tiles(dataset.folds))
    if is_flat:  # where both keep the deviation from 0
        tiles = [tiles[0]._replace(png=encode_png(np.full((128, 128), 90, np.uint8)))]
    pipeline = batch_pipeline(PipelineOptions([]))
    analysed = pipeline | Create(tiles) | AnalyzeNormalizationStats(tiles[0].png, str(tmp_path))
    [scale] = collect_results(pipeline, analysed, str(tmp_path))
    assert scale == pytest.approx(compute_beam_stats(tiles, str(tmp_path)), abs=1e-3)


def test_normalization_matches_across_dataset_training_and_scan(class_dataset, fusion_model, tmp_path):
    dataset = Dataset.open(str(class_dataset))
    tiles = list(dataset.read_tiles(dataset.folds))
    expected = normalize_first_tile(tiles, str(tmp_path))

    gray = decode_image(tiles[0].png)[..., :1]
    network = load_classifier(fusion_model)
    assert np.allclose(network.get_layer("normalised")(gray.astype(np.float32)), expected, atol=1e-3)
    # A scan gets the same image as video's YUV, which rounds it.
    image = YuvImage.from_bgr(decode_image(next(dataset.read_tiles([0], "rgb")).png))
    [(_, scanned)] = split_into_tiles(to_full_range_gray(image))
    assert np.abs(scanned.gray[..., None].astype(int) - gray).max() <= 1
    graph = onnx.load(fusion_model / "classifier.onnx")
    sample = load_tile_set(dataset, [2])
    exported = np.ravel(OnnxEngine(graph.SerializeToString())([GrayTile(gray) for gray in sample.gray]))
    assert exported == pytest.approx(trainer.predict_logits(network, sample.gray), rel=0.01, abs=0.02)


def test_train_resumes_to_same_weights_after_interrupt(
    class_dataset, fusion_model, factory, run_cli, run_rejected, tmp_path, monkeypatch
):
    steps, epoch = [], trainer._generate_epoch_batches

    def generate_counted_batches(*args):
        for batch in epoch(*args):
            steps.append(args[-1])
            if len(steps) == 30:
                raise KeyboardInterrupt
            yield batch

    monkeypatch.setattr(trainer, "_generate_epoch_batches", generate_counted_batches)
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 20)
    command = ["train", class_dataset, "--out", tmp_path, "--validate", 1, "--epochs", 5, *factory.small]
    assert run_cli(*command) == 130
    assert not (tmp_path / "model.json").exists()
    assert "another seed" in run_rejected(*command, "--seed", 1)
    assert run_cli(*command) == 0
    assert steps[30] == 1  # the epoch of the checkpoint
    assert np.allclose(load_flat_weights(tmp_path), load_flat_weights(fusion_model), atol=2e-3)
    assert len(ModelCard.load(tmp_path).training["folds"][0]["curve"]) == 5


def test_train_fine_tunes_bundled_classifier_with_its_normalization(class_dataset, run_cli, tmp_path):
    options = [
        "--start-from",
        "shipped",
        "--validate",
        "none",
        "--epochs",
        1,
        "--train-images",
        16,
        "--batch-images",
        4,
    ]
    assert run_cli("train", class_dataset, "--out", tmp_path, "--peak-rate", 0.0003, *options) == 0
    assert ModelCard.load(tmp_path).architecture == ModelCard.load(BUNDLED_CLASSIFIER).architecture
    assert 0 < np.abs(load_flat_weights(tmp_path) - load_flat_weights(BUNDLED_CLASSIFIER)).max() < 0.01


def list_unchanged_network_files(directory):
    names = [f"{stem}.{suffix}" for stem in ("finder", "checker", "dense") for suffix in ("npz", "onnx")]
    unchanged, _, missing = filecmp.cmpfiles(directory, BUNDLED_MODELS_DIRECTORY / "default", names, shallow=False)
    assert not missing
    return unchanged


def test_train_detector_uses_annotated_photos(annotated_dataset, run_cli, tmp_path):
    """The dense detector is slow to compile, so only the test of the `train` extra trains it."""
    options = ["--start-from", "shipped", "--finder-steps", 1, "--checker-steps", 1, "--dense-steps", 0]
    assert run_cli("train", annotated_dataset, "--out", tmp_path / "model", *options) == 0
    assert ModelCard.load(tmp_path / "model", "detector").training["photos"] == {"lake": 4, "bay": 2}
    assert list_unchanged_network_files(tmp_path / "model") == ["dense.npz", "dense.onnx"]
    assert run_cli("evaluate", annotated_dataset, tmp_path / "model", "shipped", "--out", tmp_path) == 0
    detectors = json.loads((tmp_path / "evaluation.json").read_text())["detectors"]
    assert [(row["name"], row["figures"]["all"]["photos"]) for row in detectors] == [
        ("model", 2),
        ("shipped detector", 2),
    ]
    assert len(find_leaked_images([tmp_path / "model"], Dataset.open(str(annotated_dataset)))) == 8


def test_train_with_zero_steps_copies_networks_of_version_1_model(annotated_dataset, run_cli, run_rejected, tmp_path):
    bundled, ignore = BUNDLED_MODELS_DIRECTORY / "default", shutil.ignore_patterns("dense.*", "seen.npy", "pod.json")
    parent = shutil.copytree(bundled, tmp_path / "parent", ignore=ignore)
    dataclasses.replace(ModelCard.load(parent), format_version=1).save(parent)
    options = ["--out", tmp_path / "model", "--finder-steps", 0, "--checker-steps", 0, "--dense-steps", 0]
    assert "need --start-from" in run_rejected("train", annotated_dataset, *options)
    assert run_cli("train", annotated_dataset, *options, "--start-from", parent) == 0
    assert len(list_unchanged_network_files(tmp_path / "model")) == 6
    # The bundled dense detector brings the hashes of its training photos.
    assert np.isin(np.load(bundled / "seen.npy"), np.load(tmp_path / "model/seen.npy")).all()


def test_train_rejects_invalid_arguments(class_dataset, annotated_dataset, fusion_model, run_rejected, tmp_path):
    output_directory = ["--out", tmp_path / "model"]
    assert "not a finished dataset" in run_rejected("train", tmp_path, *output_directory)
    assert "a detector needs boxes" in run_rejected("train", class_dataset, "--network", "detector", *output_directory)
    assert "--epochs is for classifiers" in run_rejected("train", annotated_dataset, "--epochs", 2, *output_directory)
    assert "--finder-steps is for the detector" in run_rejected(
        "train", class_dataset, "--finder-steps", 2, *output_directory
    )
    assert "from 0 to 2" in run_rejected("train", class_dataset, "--validate", 3, *output_directory)
    assert "finished model already" in run_rejected("train", class_dataset, "--out", fusion_model)
    assert "not an empty directory" in run_rejected("train", class_dataset, "--out", class_dataset)
    assert "keeps its fusion network" in run_rejected(
        "train", class_dataset, "--start-from", fusion_model, "--network", "simple", *output_directory
    )
    assert "is a classifier" in run_rejected(
        "train", annotated_dataset, "--network", "detector", "--start-from", fusion_model, *output_directory
    )


@pytest.mark.parametrize(
    ("network", "stages"),
    [("fusion", {"edges", "code"}), ("sobel", {"edges"}), ("simple", set())],
)
def test_build_classifier_has_published_stages_and_filter_counts(network, stages):
    built = build_classifier(Architecture(network, factor=3, pairs=2, compression=8), 100, 50)
    shapes = {layer.name: layer.output.shape[1:] for layer in built.layers}
    assert shapes.keys() & {"edges", "code"} == stages
    assert (shapes["pair_0"], shapes["pair_1"]) == ((64, 64, 24), (32, 32, 48))
    assert np.prod(shapes.get("code", 2048)) == 128 * 128 / 8


def test_train_leaves_sobel_kernel_frozen(fusion_model):
    kernel = load_classifier(fusion_model).non_trainable_weights[0].numpy()
    assert (
        (2 * kernel[:, :, 0, 0]).tolist() == (2 * kernel[:, :, 0, 1].T).tolist() == [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]
    )


def test_tune_resumes_and_reruns_best_architectures(class_dataset, run_cli, run_rejected, tmp_path, capsys):
    assert len(set(SearchSpace().list_architectures())) == 160
    small = ["--train-images", 48, "--batch-images", 8, "--peak-rate", 0.004]
    command = ["tune", class_dataset, "--out", tmp_path / "a", "--validate", 0, "--factors", 1, "--pairs", 3, *small]
    assert run_cli(*command, "--activations", "softmax") == 0
    [first] = (tmp_path / "a/trials").iterdir()
    written = first.stat().st_mtime_ns
    assert run_cli(*command, "--activations", "Softmax, relu") == 0
    assert "1 of 2 trials are done already" in capsys.readouterr().err
    assert first.stat().st_mtime_ns == written
    assert "another epochs" in run_rejected(*command, "--epochs", 1)

    graphs = count_live_graphs()
    rerun = ["--rerun", tmp_path / "a", "--best", 1, "--validate", "1,2"]
    assert run_cli("tune", class_dataset, "--out", tmp_path / "b", *rerun, *small) == 0
    [winner] = json.loads((tmp_path / "b/ranking.json").read_text())["ranking"]
    assert (winner["architecture"]["activation"], winner["folds"]) == ("relu", 2)
    assert count_live_graphs() <= graphs

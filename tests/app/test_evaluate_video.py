import json

import cv2
import pytest

from seaspot.app.cli import main
from seaspot.models.simulation import SimulationConfig, write_flight
from seaspot.models.simulation.contact_matching import list_labels

# The camera moves, so that tracking depends on its motion estimate too.
FLIGHT = SimulationConfig(
    11, 6, 640, 360, fps=6, path="straight", sea_state=3, people=3, boats=1, debris=0, min_contrast=70
)
MIN_HOTA = 0.63  # the bundled model scores 0.68


def write_labels(path, truth):
    rows = [
        (*row[:2], row.box.left + 1, row.box.top + 1, *row.box[2:], 1 - row.is_ignored) for row in list_labels(truth)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def evaluate(*args, output_directory):
    assert main(["evaluate", *map(str, args), "--out", str(output_directory)]) == 0
    return json.loads((output_directory / "evaluation.json").read_text())


def test_hota_stays_above_its_floor_on_a_generated_flight(tmp_path):
    write_labels(tmp_path / "flight.txt", write_flight(FLIGHT, tmp_path / "flight.mp4"))
    (tmp_path / "unlabelled.mp4").touch()
    report = evaluate(tmp_path, output_directory=tmp_path / "report")
    [model] = report["models"]
    figures = model["pooled"]
    assert (figures["objects"], figures["found"], figures["false_contacts"]) == (4, 4, 0)
    assert figures["hota"] >= MIN_HOTA
    assert 0 < figures["median_alert_s"] <= 2 and figures["found_interval"] == pytest.approx([0.4, 1], abs=0.01)
    assert len(report["cautions"]) == 1
    assert "4 of 4" in (tmp_path / "report" / "evaluation.html").read_text("utf-8")


def test_evaluate_reads_a_sequence_of_images_and_lists_a_missed_object(tmp_path, short_flight):
    capture = cv2.VideoCapture(str(short_flight[0]))
    (tmp_path / "img1").mkdir()
    for number in range(1, len(short_flight[1].frames) + 1):
        cv2.imwrite(str(tmp_path / "img1" / f"{number:06}.jpg"), capture.read()[1])
    write_labels(labels := tmp_path / "gt" / "gt.txt", short_flight[1])
    labels.write_text(labels.read_text() + "3,9,1,1,5,5\n")
    assert main(["evaluate", str(tmp_path), "--out", str(tmp_path / "report")]) == 2
    (tmp_path / "seqinfo.ini").write_text(f"[Sequence]\nframeRate={capture.get(cv2.CAP_PROP_FPS)}\n")
    [model] = evaluate(tmp_path, "--fps", 2, output_directory=tmp_path / "report")["models"]
    [delays_s] = model["alert_delays_s"].values()
    assert {object_id: delay is None for object_id, delay in delays_s.items()} == {"1": False, "2": False, "9": True}
    assert model["pooled"]["seconds"] == pytest.approx(3)


@pytest.mark.parametrize(("labels", "flags"), [("9999,1,1,1,5,5", []), ("", ["--model-threshold", "0.3"]), (None, [])])
def test_evaluate_rejects_labels_or_flags_that_do_not_fit(tmp_path, short_flight, labels, flags):
    (tmp_path / "flight.mp4").write_bytes(short_flight[0].read_bytes())
    if labels is not None:
        (tmp_path / "flight.txt").write_text(labels)
    assert main(["evaluate", str(tmp_path / "flight.mp4"), *flags, "--out", str(tmp_path / "report")]) == 2

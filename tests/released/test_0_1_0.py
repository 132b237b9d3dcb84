"""What release 0.1.0 wrote still opens. Only the command line and the public names are used, so internals may move."""

import csv
import json
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from yolo3 import YOLO, evaluate

ARCHIVE = Path(__file__).parent / "0.1.0/files.tar.xz"
MODELS = ["model.keras", "model.h5", "weights_only.h5", "exported.weights", "trained/best.keras"]
# As in 0.1.0/make.py.
DETECT = "detect --images photos --model model.keras --engine openvino --precision float32"
TRAIN = "train --data photos --model model.keras --epochs 4 --frozen-epochs 1 --batch-size 2 --learning-rate 0.01"


@pytest.fixture(autouse=True)
def _released_files(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # it came with Python 3.11.4
        archive.extractall(tmp_path)
    for run in ("finished", "interrupted", "other"):
        set_source(tmp_path / run, tmp_path / "photos")


def set_source(run, images):
    """As if the release had found its images there: `run.json` has their path, and the ledger has its checksum."""
    record = (run / "run.json").read_bytes().replace(b'"/tmp/example/photos"', json.dumps(str(images)).encode())
    (run / "run.json").write_bytes(record)
    with (run / ".yolo3-detect").open("a") as ledger:
        ledger.write(json.dumps(["run.json", len(record), zlib.crc32(record)]) + "\n")


def read_json(path):
    return json.loads(Path(path).read_text())


def assert_includes(now, released):
    """Keys may have been added at any depth."""
    if isinstance(released, dict):
        assert released.keys() <= now.keys()
        for key, value in released.items():
            assert_includes(now[key], value)
    else:
        assert now == pytest.approx(released, abs=1e-9)


def counts(result):
    return {"tp": result.counts.tp, "fp": result.counts.fp, "fn": result.counts.fn}


def assert_detects_as_released(model, engine):
    yolo, expected = YOLO(model, score=0.05, engine=engine, precision="float32"), read_json("expected.json")[model]
    found = yolo.detect("photos/0.png")
    assert yolo.class_names == ["cat", "dog"] and found.names == expected["names"]
    np.testing.assert_allclose(found.scores, expected["scores"], atol=1e-3)
    np.testing.assert_allclose(found.boxes, expected["boxes"], atol=0.05)


@pytest.mark.parametrize("model", [*MODELS, "uninterrupted/last.keras", "raw.onnx", "decoded.onnx"])
def test_a_model_gives_the_same_detections(model):
    assert_detects_as_released(model, "openvino")


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_a_model_gives_the_same_detections_on_keras(model):
    assert_detects_as_released(model, "keras")


def test_the_int8_model_gives_nearly_the_same_detections():
    """Its rounding depends on the processor, so only the two boxes that stand out are compared."""
    yolo, expected = YOLO("int8.onnx", score=0.25), read_json("expected.json")["int8.onnx"]
    found = yolo.detect("photos/0.png")
    assert yolo.class_names == ["cat", "dog"] and found.names == expected["names"][:2]
    np.testing.assert_allclose(found.scores, expected["scores"][:2], atol=0.08)
    np.testing.assert_allclose(found.boxes, expected["boxes"][:2], atol=1)


def test_a_run_gets_the_same_score():
    result, released = evaluate(detections="finished"), read_json("evaluate.json")
    assert result.map == pytest.approx(released["map"]) and counts(result).items() <= released.items()


def test_a_run_is_scored_after_its_images_have_moved():
    Path("photos").rename("moved")
    assert evaluate("moved", "finished").map == pytest.approx(read_json("evaluate.json")["map"])


def test_an_interrupted_run_is_not_scored(cli):
    assert "did not finish" in cli("evaluate", "--detections", "interrupted", status=1).err


@pytest.mark.parametrize(("run", "done"), [("finished", 8), ("interrupted", 3)])
def test_a_run_resumes(cli, run, done):
    released = read_json("finished/run.json")
    assert f"{done} of 8 images are done" in cli(*DETECT.split(), "--output", run, "--resume").err
    assert_includes(read_json(f"{run}/run.json"), {key: released[key] for key in ("finished", "images", "counts")})
    assert evaluate(detections=run).map == pytest.approx(read_json("evaluate.json")["map"])


@pytest.mark.parametrize("run", ["finished", "interrupted"])
def test_a_run_is_replaced_without_force(cli, run):
    cli(*DETECT.split(), "--output", run, "--resize", "letterbox", "--no-draw")
    assert evaluate(detections=run).map == pytest.approx(read_json("compare.json")["map"]["b"])
    assert not list(Path(run).rglob("*.jpg"))


def test_the_thresholds_give_their_counts():
    result = evaluate(detections="finished", thresholds="thresholds.json")
    assert counts(result) == read_json("thresholds.json")["expected"]


def test_detect_takes_the_thresholds(cli):
    """Each threshold is the very score of a box, which another processor may put just below it."""
    released = read_json("thresholds.json")
    assert "warning" not in cli(*DETECT.split(), "--thresholds", "thresholds.json").err
    assert read_json("result/run.json")["settings"]["thresholds"] == released["classes"]
    found, expected = counts(evaluate()), released["expected"]
    assert found["fp"] == expected["fp"] and 0 <= expected["tp"] - found["tp"] <= len(released["classes"])


def test_the_same_thresholds_are_picked_and_replace_the_file(cli):
    released = read_json("thresholds.json")
    cli("thresholds", "--detections", "finished", "--per-class", "--min-objects", 1)
    now = read_json("thresholds.json")
    assert now["version"] > released.pop("version")
    assert_includes(now, released)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("evaluate.json", "evaluate --detections finished --no-report"),
        ("evaluate_coco.json", "evaluate --detections finished --no-report --protocol coco"),
        ("compare.json", "compare finished other --no-plot"),
    ],
)
def test_json_keeps_every_key_and_value_and_replaces_the_file(cli, name, command):
    released, written = read_json(name), Path(name).stat().st_mtime
    cli(*command.split(), "--json", name)
    assert Path(name).stat().st_mtime > written
    assert_includes(read_json(name), released)


def history(folder):
    rows = csv.DictReader(Path(folder, "history.csv").read_text().splitlines())
    return [{name: float(value) for name, value in row.items()} for row in rows]


@pytest.mark.slow
def test_a_checkpoint_resumes_within_the_second_stage(cli):
    def weights(model, name):
        cli("export", "--model", model, "--output", f"{name}.weights")
        return np.fromfile(f"{name}.weights", "<f4", offset=20)

    before, halfway = history("trained"), weights("trained/last.keras", "halfway")
    assert "resuming after epoch 2" in cli(*TRAIN.split(), "--resume").err
    after = history("trained")
    assert [row["epoch"] for row in after] == [1, 2, 3, 4]
    for now, released in zip(after[:2], before, strict=True):
        assert_includes(now, released)
    for now, released in zip(after[2:], history("uninterrupted")[2:], strict=True):
        assert now["loss"] == pytest.approx(released["loss"], rel=0.25)
    final, goal = weights("trained/last.keras", "final"), weights("uninterrupted/last.keras", "goal")
    assert np.isfinite(final).all() and np.abs(final - goal).mean() < np.abs(halfway - goal).mean()

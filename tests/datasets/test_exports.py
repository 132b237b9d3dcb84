"""One data set as Roboflow, Ultralytics, CVAT, LabelMe and Label Studio export it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import SHARED, needs_data

from yolo3 import evaluate, load_dataset

pytestmark = needs_data
SPLIT_LAYOUTS = ["roboflow-yolo/data.yaml", "roboflow-coco", "ultralytics/data.yaml", "roboflow-yolo", "ultralytics"]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "all"
    subprocess.run([sys.executable, SHARED / "tools/make_exports.py", folder], check=True)
    return folder


def test_every_export_scores_exactly_one(cli, exports, monkeypatch):
    scores = Path("score.json").absolute()
    monkeypatch.chdir(exports)
    cases = json.loads(Path("cases.json").read_text())
    assert len(cases) == 13
    for name, case in cases.items():
        said = cli("evaluate", *case["words"], "--no-report", "--json", scores)
        figures = json.loads(scores.read_text())
        assert (figures["map"], figures["tp"], figures["fp"]) == (1, case["objects"], 0), name
        assert "Labels: " in said.out and len(figures["warnings"]) == 1, name  # that the scores are all high


@pytest.mark.slow
@pytest.mark.parametrize("layout", SPLIT_LAYOUTS)
def test_train_detect_and_a_bare_evaluate_keep_to_their_splits(cli, toy, exports, layout):
    data = load_dataset(exports / layout)
    assert data.class_names == ["Platelets", "RBC", "WBC"]
    assert [len(data[name]) for name in ("train", "valid", "test")] == [7, 3, 2]
    said = cli("train", "--data", exports / layout, "--model", toy, "--epochs", 1)
    assert "Training on 7 images and validating on 3" in said.err and "warning" not in said.err
    listed = {Path(line).name for line in Path("trained/splits/train.txt").read_text().splitlines()}
    assert listed == {path.name for path in data["train"].image_paths}

    cli("detect", "--images", exports / layout, "--split", "test", "--model", "trained/best.keras")
    assert "held-out images" in cli("evaluate").out
    assert (evaluate().image_count, evaluate().dataset.split) == (2, "test")
    cli("detect", "--images", exports / Path(layout).parts[0], "--model", "trained/best.keras")
    assert (evaluate().image_count, evaluate(split="val").image_count) == (5, 3)
    assert evaluate(split="train").is_training_score


@pytest.mark.parametrize("layout", SPLIT_LAYOUTS)
@pytest.mark.parametrize("split", ["train", "valid", "test"])
def test_detections_of_one_split_find_it(exports, layout, split):
    result = evaluate(exports / layout, exports / f"detections-{split}")
    assert result.map == 1 and len(result.warnings) == 1
    told = evaluate(exports / layout, exports / "detections", split=split)
    assert (told.map, told.image_count, told.warnings) == (1, result.image_count, result.warnings)


@pytest.mark.parametrize(
    "labels", ["polygons", "cvat-yolo", "voc-polygons", "labelme", "cvat", "tensorflow.csv", "label-studio.json"]
)
def test_the_flat_exports_find_their_images(exports, labels):
    assert len(load_dataset(exports / labels).require_images()) == 12

"""Against the outputs of Darknet's own C code, and published accuracy."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import DATA, SHARED, needs_data

from yolo3 import YOLO
from yolo3.images import load_pixels

pytestmark = needs_data


@pytest.mark.parametrize(
    "name", ["yolov3-tiny", "yolo-fastest-1.1-xl", "yolov4-tiny", "yolov3", "yolov3-spp", "yolov4"]
)
def test_both_engines_match_darknet(name, tmp_path):
    cfg, weights = DATA / f"darknet/{name}.cfg", DATA / f"darknet/{name}.weights"
    if not weights.exists():
        weights = tmp_path / "seeded.weights"
        subprocess.run([sys.executable, SHARED / "tools/make_weights.py", cfg, weights], check=True)
    expected = np.loadtxt(DATA / f"parity/{name}.csv", delimiter=",", skiprows=1)
    pixels = load_pixels(DATA / "parity/dog_416x320.png")
    for engine in ("openvino", "keras"):
        yolo = YOLO(weights, cfg_path=cfg, model_image_size=(320, 416), engine=engine, precision="float32")
        found = yolo.propose(pixels, np.full(80, max(expected[:, 6].min() - 2e-4, 1e-6))).candidates
        for *box, _, class_id, score in expected:
            own = found[(found.class_ids == class_id) & (np.abs(found.scores - score) <= 1e-4)]
            tolerance = 0.05 + 1e-3 * np.tile(np.subtract(box[2:], box[:2]), 2)
            assert (np.abs(own.boxes - box) <= tolerance).all(axis=1).any(), (engine, box, score)
    (tmp_path / "seeded.weights").unlink(missing_ok=True)


def score(cli, *options):
    cli("detect", "--images", DATA / "voc2007-test-250/JPEGImages", "--no-draw", *options)
    cli("evaluate", "--no-report", "--json", "score.json")
    return 100 * json.loads(Path("score.json").read_text())["map"]


def test_the_main_job_with_the_official_tiny_weights(cli):
    said = cli(
        "convert", DATA / "darknet/yolov3-tiny.cfg", DATA / "darknet/yolov3-tiny.weights", "model_data/yolo.keras"
    )
    assert "1,2,3" in said.err
    assert 60.0 <= score(cli) <= 61


def test_yolo_fastest(cli):
    model = DATA / "darknet/yolo-fastest-1.1-xl.weights"
    assert score(cli, "--model", model, "--resize", "stretch") == pytest.approx(70.7, abs=0.5)


def test_the_starter(cli):
    assert score(cli, "--model", "starter") >= 55

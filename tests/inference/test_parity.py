"""Against the outputs of Darknet's own C code, and published accuracy."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, SHARED, assert_has_rows, needs_data

from yolo3 import YOLO

pytestmark = needs_data


@pytest.mark.parametrize(
    "name", ["yolov3-tiny", "yolo-fastest-1.1-xl", "yolov4-tiny", "yolov3", "yolov3-spp", "yolov4"]
)
@pytest.mark.slow
def test_both_engines_match_darknet(name, tmp_path):
    cfg, weights = DATA / f"darknet/{name}.cfg", DATA / f"darknet/{name}.weights"
    if not weights.exists():
        weights = tmp_path / "seeded.weights"
        subprocess.run([sys.executable, SHARED / "tools/make_weights.py", cfg, weights], check=True)
    for engine in ("openvino", "keras"):
        yolo = YOLO(weights, cfg_path=cfg, model_image_size=(320, 416), engine=engine, precision="float32")
        assert_has_rows(yolo, DATA / f"parity/{name}.csv", absolute=1e-4)
    (tmp_path / "seeded.weights").unlink(missing_ok=True)


def score(cli, *options):
    cli("detect", "--images", DATA / "voc2007-test-250/JPEGImages", "--no-draw", *options)
    cli("evaluate", "--no-report", "--json", "score.json")
    return 100 * json.loads(Path("score.json").read_text())["map"]


@pytest.mark.slow
def test_the_main_job_with_the_official_tiny_weights(cli):
    said = cli(
        "convert", DATA / "darknet/yolov3-tiny.cfg", DATA / "darknet/yolov3-tiny.weights", "model_data/yolo.keras"
    )
    assert "1,2,3" in said.err
    assert 60.0 <= score(cli) <= 61
    assert YOLO(cfg_path=DATA / "darknet/yolov3-tiny.cfg").network.heads[1].mask == (1, 2, 3)


@pytest.mark.slow
def test_yolo_fastest(cli):
    model = DATA / "darknet/yolo-fastest-1.1-xl.weights"
    assert score(cli, "--model", model) == pytest.approx(70.7, abs=0.5)


@pytest.mark.slow
def test_the_starter(cli):
    assert score(cli, "--model", "starter") >= 55


@pytest.mark.slow
def test_probe_finds_the_masks_of_unrecognised_tiny_weights(cli):
    Path("unknown.weights").write_bytes((DATA / "darknet/yolov3-tiny.weights").read_bytes()[:-1] + b"\0")
    Path("few.txt").write_text("\n".join(sorted(path.stem for path in (DATA / "voc2007-test-250").rglob("*.xml"))[:25]))
    model = ["--model", "unknown.weights", "--cfg", DATA / "darknet/yolov3-tiny.cfg"]
    said = cli("probe", *model, "--data", DATA / "voc2007-test-250", "--split", "few.txt", "--output", "found.weights")
    assert said.out.count("3,4,5 and") == 4
    assert YOLO("found.weights").network.heads[1].mask == (1, 2, 3)

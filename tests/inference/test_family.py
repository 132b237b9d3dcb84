"""Every detector that Darknet ships, against the outputs of its own C code."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from support import DATA, SHARED, assert_has_rows, needs_data

from yolo3 import YOLO, convert
from yolo3.io.images import load_image
from yolo3.models.darknet.cfg import format_cfg, read_cfg

pytestmark = needs_data
FAMILY = DATA / "darknet-family"
NAMES = sorted(path.stem for path in FAMILY.glob("*.cfg"))
WITH_A_CSV = [name for name in NAMES if (FAMILY / f"{name}.csv").is_file()]


@pytest.fixture(autouse=True)
def _free_the_disk(tmp_path):
    yield
    for path in tmp_path.iterdir():
        path.unlink()


def seeded(cfg):
    runpy.run_path(SHARED / "tools/make_weights.py")["main"](cfg, Path("seeded.weights"))
    return "seeded.weights"


def test_every_cfg_is_read_and_written_again():
    assert (len(NAMES), len(WITH_A_CSV)) == (56, 14)
    for name in NAMES:
        network = read_cfg(FAMILY / f"{name}.cfg")
        Path("again.cfg").write_text(format_cfg(network))
        assert read_cfg(Path("again.cfg")) == network, name


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_A_CSV)
def test_a_converted_model_matches_darknet_on_both_engines(name):
    cfg = FAMILY / f"{name}.cfg"
    height, width = convert(cfg, seeded(cfg), "m.keras").network.size
    for engine in ("openvino", "keras"):
        yolo = YOLO("m.keras", engine=engine, precision="float32")
        assert_has_rows(yolo, cfg.with_suffix(".csv"), relative=1e-3, image=FAMILY / f"dog_{width}x{height}.png")


@pytest.mark.slow
@pytest.mark.parametrize(
    "cfg",
    [FAMILY / f"{name}.cfg" for name in NAMES if name not in WITH_A_CSV]
    + [DATA / f"darknet/{name}.cfg" for name in ("yolov1-tiny", "yolov2", "yolov7-tiny")],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_the_others_run(cfg):
    yolo, image = YOLO(seeded(cfg), cfg=cfg), load_image(FAMILY / "dog_384x256.png")
    best = yolo.propose(image, np.ones(len(yolo.class_names))).best_score
    candidates = yolo.propose(image, np.full(len(yolo.class_names), 0.9 * best)).candidates
    assert 0 < best <= candidates.scores[0] <= 1 and np.isfinite(candidates.boxes).all()

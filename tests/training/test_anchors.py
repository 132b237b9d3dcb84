from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SAMPLES, table, voc_xml, write_files

from yolo3 import Yolo3Error
from yolo3.models.anchors import parse_anchors
from yolo3.models.architectures.yolov3 import yolov3, yolov3_tiny
from yolo3.training.anchors import anchor_quality, fit_anchors, sizes_at_input


def test_clusters_are_found_seeded_and_sorted_by_area():
    centres = np.array([[10, 20], [90, 12], [50, 100]])
    sizes = np.repeat(centres, 200, axis=0) * np.random.default_rng(0).uniform(0.99, 1.01, (600, 2))
    assert fit_anchors(sizes, 3) == fit_anchors(sizes, 3) == tuple(map(tuple, centres))
    with pytest.raises(Yolo3Error, match="only 1 box size"):
        fit_anchors(np.ones((50, 2)), 3)


def test_sizes_are_at_the_inputs_scale():
    labels = table([("x", "a", [0, 0, 1160, 900])], image_sizes=np.array([[4160, 2080]]))
    sizes = sizes_at_input(labels, yolov3())
    assert sizes.tolist() == [[116, 90]] and anchor_quality(sizes, yolov3()) == (1, 1, [1, 0, 0])


def test_new_training_uses_every_tiny_anchor():
    assert yolov3_tiny().with_masks([(3, 4, 5), (1, 2, 3)]).with_plain_masks() == yolov3_tiny()


def test_the_commands(cli):
    write_files(Path("gt"), {"a.xml": voc_xml(*[("pole", 1, 1, 2 + n % 3, 40 + n) for n in range(30)])})
    for _ in range(2):
        assert "clearly better" in cli("anchors", "fit", "--data", "gt").out
    assert len(parse_anchors(Path("anchors.txt").read_text())) == 9 and Path("anchors-sizes.png").is_file()
    images = set()
    for more in ([], ["--scale", "52"], ["--at", "90", "40"], ["--data", SAMPLES], ["--anchors", "anchors.txt"]):
        cli("anchors", "show", SAMPLES / "coffee.jpg", *more)
        images.add(Image.open("grids.png").tobytes())
    assert len(images) == 5

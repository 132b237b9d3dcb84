import numpy as np
import pytest
from support import iou

from yolo3.structures.boxes import Grouped, box_areas, from_voc_pixels, overlapping_pairs


@pytest.mark.parametrize("min_iou", [0, 0.1, 0.25, 0.5, 0.9, 1])
@pytest.mark.parametrize("seed", range(3))
def test_the_sweep_finds_the_pairs_of_a_double_loop(seed, min_iou, monkeypatch):
    monkeypatch.setattr("yolo3.structures.boxes._PAIRS_AT_ONCE", 50)
    random = np.random.default_rng(seed)
    corners = random.integers(-5, 12, (160, 2)) * 0.1
    boxes = np.hstack([corners, corners + random.integers(0, 12, (160, 2)) * 0.1])
    boxes[60:70] = boxes[:10]
    groups = random.integers(2, size=160)
    pairs = overlapping_pairs(Grouped(boxes[:60], groups[:60]), Grouped(boxes[60:], groups[60:]), min_iou)
    expected = {
        (i, j - 60)
        for i in range(60)
        for j in range(60, 160)
        if groups[i] == groups[j] and iou(boxes[i], boxes[j]) >= max(min_iou, 1e-300)
    }
    assert set(zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)) == expected


def test_voc_pixels_are_inclusive():
    assert box_areas(from_voc_pixels(np.array([[1.0, 1, 10, 10], [5, 5, 5, 5]]))).tolist() == [100, 1]

import numpy as np
import pytest

from yolo3.training.augmentation import Sample, augment
from yolo3.training.targets import Kind, Objects


@pytest.mark.parametrize("images", [1, 4])
def test_boxes_stay_on_their_objects(images):
    random, checked = np.random.default_rng(0), 0
    pixels = np.zeros((90, 128, 3), np.uint8)
    pixels[20:60, 10:50] = 255
    sample = Sample(pixels, Objects(np.array([[10.0, 20, 50, 60]]), np.array([0]), np.array([Kind.POSITIVE])))
    for _ in range(60):
        canvas, objects = augment([sample] * images, (96, 128), random)
        white, explained = canvas.min(axis=2) > 150, np.zeros((96, 128), bool)
        for left, top, right, bottom in objects.boxes.round().astype(int):
            assert white[top + 1 : max(bottom - 1, 0), left + 1 : max(right - 1, 0)].all()
            explained[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = True
            checked += 1
        assert not (white & ~explained).any()
    assert checked > 40 * images

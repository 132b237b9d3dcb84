"""`DecodeBoxes` and `NonMaxSuppression` against `detect`."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from yolo3 import YOLO, Yolo3Error, load_model
from yolo3.io.thresholds_file import Thresholds
from yolo3.layers import DecodeBoxes, NonMaxSuppression
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network

pytestmark = pytest.mark.slow

IMAGES = np.random.default_rng(0).integers(256, size=(3, 48, 64, 3), dtype=np.uint8)


def with_nms(model, **settings):
    return keras.Model(model.input, NonMaxSuppression(model, **settings)(DecodeBoxes(model)(model.output)))


def assert_same(model, yolo):
    outputs = model.predict_on_batch(IMAGES / np.float32(255))
    for image, found in enumerate(yolo.detect(IMAGES)):
        count = outputs["count"][image]
        assert count == len(found) and np.array_equal(outputs["class_ids"][image, :count], found.class_ids)
        np.testing.assert_allclose(outputs["boxes"][image, :count], found.boxes, atol=0.01)
        np.testing.assert_allclose(outputs["scores"][image, :count], found.scores, atol=1e-5)
        assert not any(outputs[name][image, count:].any() for name in ("boxes", "scores", "class_ids"))
    return outputs["count"]


@pytest.mark.parametrize(
    ("head", "settings", "counts"),
    [
        ({}, {"score": 0.1}, range(20, 300)),
        ({}, {"score": 0.01, "max_detections": 7}, [7]),
        ({}, {"score": 0.0, "iou": 0.9, "max_detections": 1000}, range(300, 361)),  # more room than candidates
        ({}, {"score": 1.0}, [0]),
        ({"nms_kind": "greedynms", "scale_x_y": 1.1}, {"score": 0.1, "iou": 0.2}, range(20, 300)),
    ],
)
def test_the_layers_give_the_boxes_of_detect(toy, head, settings, counts):
    network = load_network(toy)
    model = load_model(network.with_heads([msgspec.structs.replace(each, **head) for each in network.heads]))
    assert set(assert_same(with_nms(model, **settings), YOLO(model, precision="float32", **settings))) <= set(counts)


def test_a_saved_model_with_a_threshold_for_each_class(pets):
    with_nms(load_model(pets), score=[0.1, 1, 0.2]).save("whole.keras")
    thresholds = Thresholds(default=1, classes={"cat": 0.1, "emu": 0.2})
    yolo = YOLO("whole.keras", precision="float32", thresholds=thresholds)
    assert assert_same(keras.models.load_model("whole.keras"), yolo).all()


def test_a_huge_size_gives_the_same_finite_box_everywhere(toy):
    network = load_network(toy)
    weights = list(network.weights)
    weights[-1].bias[2:4] = 200
    model = load_model(replace(network, weights=weights))
    assert assert_same(with_nms(model, score=0.1), YOLO(model, precision="float32", score=0.1)).all()


def test_another_models_outputs_are_refused(toy):
    with pytest.raises(Yolo3Error, match="made for"):
        DecodeBoxes(load_model(toy))([np.zeros((1, 2, 2, 16), np.float32)])

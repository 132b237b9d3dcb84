"""Each kind of head works wherever YOLOv3 does."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from kinds import ALL_KINDS, KINDS
from support import SAMPLES, assert_among, assert_same_in_darknet, candidates_of, write_model

from yolo3 import YOLO, convert, export, load_model, quantize
from yolo3.io.images import load_pixels
from yolo3.layers import DecodeBoxes
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network

pytestmark = pytest.mark.slow

IMAGES = np.stack([cv2.resize(load_pixels(path), (64, 64)) for path in sorted(SAMPLES.glob("*.jpg"))[:2]])
BLOBS = IMAGES.transpose(0, 3, 1, 2) / np.float32(255)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    return {kind: write_model(folder, text, kind) for kind, text in ALL_KINDS.items()}


def expected(model, image=0):
    return candidates_of(YOLO(model, precision="float32"), IMAGES[image])


@pytest.mark.parametrize("kind", [kind for kind in ALL_KINDS if kind.endswith(("detection", "region"))])
def test_against_debians_darknet(models, kind):
    assert_same_in_darknet(models[kind], IMAGES)


@pytest.mark.parametrize("between", ["m.keras", "m.h5"])
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_through_plain_keras_and_back_to_darknet(models, kind, between):
    weights = models[kind]
    model = keras.models.load_model(convert(weights.with_suffix(".cfg"), weights, between).path)
    decoded = DecodeBoxes(model)(model(IMAGES / np.float32(255)))
    boxes, scores = (keras.ops.convert_to_numpy(decoded[name]) for name in ("boxes", "scores"))
    assert_among(expected(weights, 1), boxes[1], scores[1])

    model.save(f"again-{between}")
    export(f"again-{between}", "back.weights")
    assert Path("back.weights").read_bytes() == weights.read_bytes()
    assert load_network("back.weights") == load_network(weights)


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_decoded_onnx(models, kind, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    export(models[kind], "m.onnx", decode=True)
    boxes, scores = onnxruntime.InferenceSession("m.onnx").run(["boxes", "scores"], {"image": BLOBS})
    assert_among(expected(models[kind], 1), boxes[1], scores[1])
    assert_among(expected("m.onnx"), boxes[0], scores[0])
    if int(cv2.__version__[0]) >= 5:
        net = cv2.dnn.readNetFromONNX("m.onnx")
        net.setInput(BLOBS[:1])
        boxes, scores = net.forward(["boxes", "scores"])
        assert_among(expected(models[kind]), boxes[0], scores[0])


@pytest.mark.parametrize("kind", KINDS)
def test_int8_stays_close(models, kind):
    pytest.importorskip("nncf")
    Path("images").mkdir()
    for number, pixels in enumerate(IMAGES):
        cv2.imwrite(f"images/{number}.png", pixels[..., ::-1])
    small = YOLO(quantize(models[kind], images="images", output="int8.onnx"))
    (ours,), (exact,) = small.engine.run(IMAGES), YOLO(models[kind], precision="float32").engine.run(IMAGES)
    assert small.engine.precision == "int8" and np.std(ours - exact) < 0.1 * np.std(exact)


def test_yolov1_has_the_papers_output():
    model = load_model("yolov1-tiny", from_scratch=True, size=64)
    assert model.get_layer("connected_14").units == 1470
    assert (model.input.shape, model.outputs[0].shape) == ((None, 64, 64, 3), (None, 7, 7, 30))


@pytest.mark.parametrize("kind", KINDS)
def test_a_known_class_keeps_its_boxes_under_new_heads(models, kind):
    model = load_model(models[kind], new_classes=["1", "0"])
    decoded = DecodeBoxes(model)(model(IMAGES / np.float32(255)))
    boxes, scores = (keras.ops.convert_to_numpy(decoded[name]) for name in ("boxes", "scores"))
    assert_among(expected(models[kind]), boxes[0], scores[0, :, ::-1])

"""Exported graphs in their own runtimes, against `detect`."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from kinds import KINDS
from support import DATA, SAMPLES, conv, head, needs_data, toy_cfg, write_model

from yolo3 import YOLO, detect, evaluate, export, quantize
from yolo3.inference.engines.runtimes import RUNTIMES
from yolo3.io.images import load_pixels
from yolo3.io.thresholds_file import Thresholds
from yolo3.models.loading import load_network

pytestmark = pytest.mark.slow

NAMES = {"onnx": "m.onnx", "litert": "m.tflite", "savedmodel": "saved"}
PHOTO = load_pixels(SAMPLES / "coffee.jpg")
SQUARE = cv2.resize(PHOTO, (64, 64))
every_format = pytest.mark.parametrize("to", NAMES)


def exported(model, to, **options):
    """The file in its bare runtime."""
    result = export(model, NAMES[to], to=to, **options)
    assert result.check
    return RUNTIMES[to].load(load_network(result).weights.path, 2)


def assert_final(outputs, expected, most=300):
    count = outputs["count"][0]
    shapes = {name: values.shape for name, values in outputs.items()}
    assert shapes == {"boxes": (1, most, 4), "scores": (1, most), "class_ids": (1, most), "count": (1,)}
    assert count == len(expected) and not any(outputs[name][0, count:].any() for name in ("boxes", "scores"))
    np.testing.assert_allclose(outputs["scores"][0, :count], expected.scores, atol=1e-4)
    for box, class_id in zip(expected.boxes, expected.class_ids, strict=True):  # equal scores may swap
        assert (np.abs(outputs["boxes"][0, outputs["class_ids"][0] == class_id] - box).max(axis=1) < 0.02).any()


@every_format
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_head(kind, to):
    text = KINDS[kind].replace("new_coords=1", "new_coords=1\nnms_kind=diounms")
    weights, settings = write_model(Path(), text), {"score": 0.03, "iou": 0.3}
    expected = YOLO(weights, precision="float32", **settings).detect(SQUARE)
    assert len(expected) > 3
    assert_final(exported(weights, to, nms=True, **settings)(SQUARE[None]), expected)
    np.testing.assert_allclose(YOLO(NAMES[to], score=0).detect(SQUARE).scores, expected.scores, atol=1e-4)


@every_format
def test_thresholds_and_a_crowd_that_is_cut_best_first(pets, to):
    settings = {"thresholds": Thresholds(default=1, classes={"cat": 0.01, "emu": 0.1}), "max_detections": 9}
    expected = YOLO(pets, precision="float32", **settings).detect(SQUARE)
    assert expected.capped and "dog" not in expected.names
    assert_final(exported(pets, to, nms=True, **settings)(SQUARE[None]), expected, most=9)
    assert YOLO(NAMES[to]).class_names == ["cat", "dog", "emu"]


@every_format
def test_no_objects_and_a_grey_network(to):
    weights = write_model(Path(), toy_cfg().replace("channels=3", "channels=1"))
    dark, best = np.zeros_like(SQUARE), YOLO(weights, precision="float32", score=0)
    settings = {"score": (best.detect(dark).scores[0] + best.detect(SQUARE).scores[0]) / 2}
    run, yolo = exported(weights, to, nms=True, **settings), YOLO(weights, precision="float32", **settings)
    assert sorted(bool(run(pixels[None])["count"][0]) for pixels in (dark, SQUARE)) == [False, True]
    for pixels in (dark, SQUARE):
        assert run(pixels[None])["count"][0] == len(yolo.detect(pixels)) == len(YOLO(NAMES[to], score=0).detect(pixels))


@pytest.mark.parametrize("resize", ["letterbox", "stretch"])
@pytest.mark.parametrize("to", ["onnx", "savedmodel"])
def test_images_of_any_size(toy, to, resize):
    run, yolo = exported(toy, to, nms=True, score=0.05, resize=resize), YOLO(toy, precision="float32", resize=resize)
    noise = np.random.default_rng(0).integers(256, size=(1100, 1500, 3), dtype=np.uint8)  # skipped pixels would show
    for pixels in (PHOTO, PHOTO[:, :90], noise, PHOTO[:30, :21], PHOTO[:1, :1], PHOTO[:2]):
        outputs, expected = run(np.ascontiguousarray(pixels[None])), yolo.detect(pixels, 0.05)
        assert outputs["scores"][0, 0] == pytest.approx(expected.scores[0], abs=0.01)
        assert np.abs(outputs["boxes"][0] - expected.boxes[0]).max(axis=1).min() < 0.02 * max(pixels.shape) + 0.01
        assert (outputs["boxes"][0, :, 2:] <= pixels.shape[1::-1]).all()


@pytest.mark.parametrize("decode", [False, True])
@every_format
def test_raw_heads_and_decoded_boxes(toy, to, decode):
    run, yolo = exported(toy, to, decode=decode), YOLO(toy, precision="float32")
    ours, theirs = yolo.detect(SQUARE, 0.1), YOLO(NAMES[to], precision="float32").detect(SQUARE, 0.1)
    np.testing.assert_allclose(theirs.boxes, ours.boxes, atol=0.02)
    if to == "litert":
        return
    pixels = np.stack([PHOTO[:36, :50]] * 2)  # no multiple of the stride
    outputs = run((pixels.transpose(0, 3, 1, 2) if to == "onnx" else pixels) / np.float32(255))
    heads = yolo.engine.run(np.pad(pixels, ((0, 0), (0, 12), (0, 14), (0, 0)), constant_values=128))
    if decode:
        assert outputs["boxes"].shape == (2, 2 * (3 * 4 + 6 * 8), 4)
    else:
        np.testing.assert_allclose(outputs["head_1"], heads[1], atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"decode": True}, {"nms": True}])
def test_onnx_of_a_fixed_size(toy, options):
    import onnx

    graph = onnx.load(export(toy, "m.onnx", fixed_size=True, size=(48, 96), **options).path).graph
    shapes = [[side.dim_value for side in value.type.tensor_type.shape.dim] for value in (*graph.input, *graph.output)]
    assert shapes[0] == ([1, 48, 96, 3] if "nms" in options else [1, 3, 48, 96]) and all(map(all, shapes))
    assert len(YOLO("m.onnx").detect(PHOTO))


@pytest.mark.skipif(int(cv2.__version__[0]) < 5, reason="needs OpenCV 5")
def test_opencv_runs_nms(toy):
    net = cv2.dnn.readNetFromONNX(str(export(toy, "m.onnx", nms=True, score=0.1).path))
    net.setInput(SQUARE[None])
    names = ["boxes", "scores", "class_ids", "count"]
    outputs = dict(zip(names, net.forward(names), strict=True))
    assert_final(outputs, YOLO(toy, precision="float32", score=0.1).detect(SQUARE))


def test_the_saved_model_takes_encoded_images(toy):
    import tensorflow as tf

    export(toy, "saved", to="savedmodel", nms=True, score=0.1)
    signatures = tf.saved_model.load("saved").signatures
    for suffix in (".jpg", ".png"):
        cv2.imwrite(f"image{suffix}", PHOTO)
        encoded = signatures["serving_bytes"](image_bytes=tf.io.read_file(f"image{suffix}")[None])
        plain = signatures["serving_default"](image=tf.constant(load_pixels(f"image{suffix}")[None]))
        assert plain["count"][0] > 0
        np.testing.assert_allclose(encoded["scores"], plain["scores"], atol=1e-3)


def test_litert_in_three_precisions():
    from ai_edge_litert.interpreter import Interpreter

    weights = write_model(Path(), f"[net]\nwidth=64\nheight=64\n{conv(64, 3, 2) * 3}{conv(256, 3, 2)}{head('2,3', 2)}")
    export(weights, "32.tflite", nms=True, score=0.05)
    export(weights, "16.tflite", nms=True, score=0.05, precision="float16")
    quantize(weights, images=SAMPLES, output="8.tflite", nms=True, score=0.05)
    sizes = [Path(f"{bits}.tflite").stat().st_size for bits in (32, 16, 8)]
    assert sizes[1] < 0.6 * sizes[0] and sizes[2] < 0.4 * sizes[0]
    exact = YOLO(weights, precision="float32").detect(SQUARE, 0.05)
    for bits, precision in ((32, "float32"), (16, "float16"), (8, "int8")):
        yolo, interpreter = YOLO(f"{bits}.tflite"), Interpreter(f"{bits}.tflite")  # it has no TensorFlow operations
        assert [each["name"] for each in interpreter.get_output_details()] == ["boxes", "scores", "class_ids", "count"]
        assert yolo.setup.precision == precision
        np.testing.assert_allclose(yolo.detect(SQUARE, 0).scores[:3], exact.scores[:3], atol=0.05)


@pytest.mark.parametrize("kind", ["detection", "new_coords"])
def test_int8_litert_with_the_other_layers(kind):
    weights = write_model(Path(), KINDS[kind])
    small = YOLO(quantize(weights, images=SAMPLES, output="m.tflite"))
    (ours,), (exact,) = small.engine.run(SQUARE[None]), YOLO(weights, precision="float32").engine.run(SQUARE[None])
    assert np.std(ours - exact) < 0.1 * np.std(exact)


def test_int8_onnx_with_nms():
    pytest.importorskip("nncf")
    result = quantize("starter", images=SAMPLES, output="m.onnx", nms=True)
    assert YOLO(result).detect(SAMPLES / "chelsea.jpg").names[0] == "cat" and result.after.map > 0


@needs_data
@every_format
def test_tiny_keeps_its_map(to):
    export(DATA / "darknet/yolov3-tiny.weights", NAMES[to], to=to, nms=True, score=0.005)
    run = detect(DATA / "voc2007-test-250/JPEGImages", model=NAMES[to], no_draw=True)
    assert 100 * evaluate(DATA / "voc2007-test-250", run).map == pytest.approx(60.43, abs=0.7)
    assert json.loads(Path("result/run.json").read_text())["detector"]["engine"] == RUNTIMES[to].name

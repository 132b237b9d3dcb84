import os
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import DATA, SAMPLES, SCRIPTS, assert_among, candidates_of, needs_data, write_model

from yolo3 import YOLO, Yolo3Error, export
from yolo3.io.images import load_pixels
from yolo3.models.architectures.yolov4 import yolov4_tiny
from yolo3.models.darknet.cfg import format_cfg
from yolo3.models.loading import load_network

PIXELS = np.ascontiguousarray(load_pixels(SAMPLES / "coffee.jpg")[::4, ::4][:96, :128])
BLOB = PIXELS.transpose(2, 0, 1)[None] / np.float32(255)


@pytest.fixture(scope="module")
def v4(tmp_path_factory):
    """YOLOv4-tiny has route groups and `scale_x_y`."""
    return write_model(tmp_path_factory.mktemp("v4"), format_cfg(yolov4_tiny(2).with_size((96, 128))), "v4")


def candidates(model):
    return candidates_of(YOLO(model, precision="float32"), PIXELS)


@pytest.mark.slow
@pytest.mark.parametrize("between", ["m.keras", "m.h5"])
def test_darknet_to_keras_and_back_is_byte_for_byte(cli, v4, between):
    Path("names.txt").write_text("猫\ntraffic light", "utf-8")
    cli("export", "--model", v4, "--classes", "names.txt", "--output", between)
    for _ in range(2):
        cli("export", "--model", between, "--output", "out/back.weights")
    assert Path("out/back.weights").read_bytes()[20:] == v4.read_bytes()[20:]
    assert load_network("out/back.weights") == load_network(between)


def test_another_epsilon_is_folded_into_the_variances(toy):
    network = replace(load_network(toy, size=(96, 128)), epsilon=0.1)
    export(network, Path("m.weights"))
    np.testing.assert_allclose(candidates("m.weights").scores, candidates(network).scores, atol=2e-6)


def test_export_keeps_a_cfg_that_is_not_ours(cli, toy):
    Path("m.cfg").write_text("mine")
    assert "m.cfg: would be overwritten" in cli("export", "--model", toy, "--output", "m.weights", status=1).err


@pytest.mark.slow
def test_decoded_onnx_gives_our_boxes_in_onnx_runtime_and_opencv(cli, v4, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    cli("export", "--model", v4, "--output", "m.onnx", "--decode")
    session = onnxruntime.InferenceSession("m.onnx")
    boxes, scores = session.run(["boxes", "scores"], {"image": np.concatenate([0 * BLOB, BLOB])})
    assert_among(candidates(v4), boxes[1], scores[1])
    assert session.run(["boxes"], {"image": BLOB[..., :64, :32]})[0].shape == (1, 3 * (2 + 8), 4)
    if int(cv2.__version__[0]) >= 5:
        net = cv2.dnn.readNetFromONNX("m.onnx")
        net.setInput(BLOB)
        boxes, scores = net.forward(["boxes", "scores"])
        assert_among(candidates(v4), boxes[0], scores[0])
        cli("export", "--model", v4, "--output", "m.onnx")
        net = cv2.dnn.readNetFromONNX("m.onnx")
        net.setInput(BLOB)
        expected = YOLO(v4, precision="float32").engine.run(PIXELS[None])
        for theirs, ours in zip(net.forward(["head_0", "head_1"]), expected, strict=True):
            np.testing.assert_allclose(theirs, ours, atol=2e-3)


@pytest.mark.parametrize("decoded", [False, True])
def test_our_onnx_runs_in_detect(v4, decoded):
    export(load_network(v4), Path("m.onnx"), decode=decoded)
    np.testing.assert_allclose(candidates("m.onnx").scores[:50], candidates(v4).scores[:50], atol=1e-4)
    with pytest.raises(Yolo3Error, match="only runs"):
        export(load_network("m.onnx"), Path("m.weights"))


@pytest.mark.slow
def test_int8_is_close_and_runs_without_its_extra(cli):
    said = cli("quantize", "--model", "starter", "--images", SAMPLES, "--output", "int8.onnx")
    assert "before" in said.out and "after" in said.out
    exact, quick = (YOLO(model).detect(SAMPLES / "astronaut.jpg") for model in ("starter", "int8.onnx"))
    assert quick.names[0] == exact.names[0] and np.abs(quick.boxes[0] - exact.boxes[0]).max() < 40
    assert "in int8" in cli("detect", "--model", "int8.onnx", "--images", SAMPLES).out


@pytest.mark.slow
def test_int8_stays_near_float32_after_leaky_activations(cli, v4):
    cli("quantize", "--model", v4, "--images", SAMPLES, "--output", "int8.onnx")
    exact, quick = (YOLO(model).engine.run(PIXELS[None])[0] for model in (v4, "int8.onnx"))
    assert np.abs(quick - exact).mean() < 0.1 * exact.std()


@pytest.mark.skipif(
    "YOLO3_OPENCV4_PYTHON" not in os.environ, reason="YOLO3_OPENCV4_PYTHON names no Python with OpenCV 4"
)
@pytest.mark.parametrize("origin", [pytest.param("keras 2", marks=needs_data), "fine-tuned"])
def test_opencv_4_reads_our_darknet_files(cli, v4, origin):
    model = DATA / "keras2/yolov3-narrow.h5"
    if origin == "fine-tuned":
        model = "trained/last.keras"
        cli("train", "--data", SAMPLES, "--model", v4, "--epochs", "2", "--batch-size", "2", "--learning-rate", "1e-4")
    network = load_network(model, size=(96, 128))
    export(network, Path("m.weights"))
    Path("m.cfg").write_text(
        Path("m.cfg").read_text().replace("[yolo]", "[yolo]\nthresh=0")
    )  # OpenCV hides scores below 0.2
    np.save("blob.npy", BLOB)
    subprocess.run([os.environ["YOLO3_OPENCV4_PYTHON"], SCRIPTS / "opencv4_forward.py"], check=True)
    rows = np.load("rows.npy")
    centres, sizes = rows[:, :2] * (128, 96), rows[:, 2:4] * (128, 96)
    assert_among(candidates(network), np.hstack([centres - sizes / 2, centres + sizes / 2]), rows[:, 5:])


@pytest.mark.slow
def test_a_darknet_data_file_serves_every_command(cli, toy):
    cli("labels", "convert", SAMPLES, "data/obj", "--to", "yolo")
    Path("data/obj/classes.txt").rename("data/coco.lst")
    for path in SAMPLES.glob("*.jpg"):
        Path("data/obj", path.name).write_bytes(path.read_bytes())
    Path("data/train.txt").write_text("data/obj/coffee.jpg\ndata/obj/camera.jpg\ndata/obj/chelsea.jpg\n")
    Path("data/test.txt").write_text("data/obj/astronaut.jpg\n")
    Path("data/obj.data").write_text(
        "classes= 5\ntrain = data/train.txt\r\nvalid = data/test.txt\nnames = data/coco.lst\n"
    )
    assert (
        "on 3 images and validating on 1"
        in cli("train", "--data", "data/obj.data", "--model", toy, "--epochs", "1").err
    )
    cli("export", "--model", "trained/best.keras", "--output", "m.weights")
    Path("m.names").unlink()
    assert (
        "1 image"
        in cli("detect", "--model", "m.weights", "--classes", "data/obj.data", "--images", "data/obj.data").out
    )
    assert "person" in cli("evaluate", "--ground-truth", "data/obj.data", "--no-report").out

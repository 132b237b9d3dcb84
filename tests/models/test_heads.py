"""What is particular to the heads and layers beyond YOLOv3's, where no engine but OpenVINO is needed."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from kinds import KINDS
from support import SAMPLES, draw_squares, random_weights, toy_cfg, write_model

import yolo3
from yolo3 import YOLO, Yolo3Error
from yolo3.inference.decoding import decode, likely_cells
from yolo3.models.darknet.cfg import read_cfg
from yolo3.models.layers.weighted import Connected
from yolo3.models.loading import load_network
from yolo3.models.start import load_source

LONG, SHORT = "<iiiq", "<iiii"


def with_header(text, layout, *version):
    weights = write_model(Path(), text)
    weights.write_bytes(random_weights(read_cfg(Path("toy.cfg")), header=struct.pack(layout, *version, 0)))
    return weights


@pytest.mark.parametrize(
    ("kind", "header", "stated", "resize"),
    [
        ("yolo", (LONG, 0, 2, 0), "", "letterbox"),
        ("yolo", (LONG, 0, 2, 5), "", "stretch"),
        ("yolo", (SHORT, 0, 1, 0), "", "stretch"),
        ("yolo", (LONG, 0, 2, 5), "letter_box=1", "letterbox"),
        ("yolo", (LONG, 0, 2, 0), "letter_box=0", "stretch"),
        ("region", (LONG, 0, 2, 0), "", "letterbox"),
        ("region", (SHORT, 0, 1, 0), "", "stretch"),
        *((kind, (LONG, 0, 2, 0), "", "stretch") for kind in ("detection", "new_coords", "gaussian")),
    ],
)
def test_the_resize_is_that_of_the_program_that_wrote_the_weights(kind, header, stated, resize, caplog):
    caplog.set_level("INFO", "yolo3")
    weights = with_header(KINDS.get(kind, toy_cfg()).replace("[net]", f"[net]\n{stated}"), *header)
    assert load_network(weights, resize="letterbox").resize == "letterbox" and "letter_box" not in caplog.text
    assert load_network(weights).resize == resize
    assert (f"images are {resize}ed" in caplog.text) == (not stated)
    again = yolo3.export(weights, "out/again.weights")
    Path("silent.cfg").write_text(KINDS.get(kind, toy_cfg()))
    assert load_network(again).resize == load_network(again, cfg="silent.cfg").resize == resize


@pytest.mark.slow
def test_a_converted_file_keeps_what_it_records():
    weights = with_header(toy_cfg(), LONG, 0, 2, 5)
    for given, recorded in ((None, "stretch"), ("letterbox", "letterbox")):
        yolo3.convert("toy.cfg", weights, "m.keras", resize=given)
        assert load_network("m.keras").resize == load_network("m.keras", cfg="toy.cfg").resize == recorded


@pytest.mark.slow
def test_a_run_that_began_letterboxed_resumes_so():
    draw_squares()
    weights = with_header(toy_cfg(), LONG, 0, 2, 5)
    yolo3.train("set", weights, epochs=1, resize="letterbox")
    assert load_network(yolo3.train("set", weights, epochs=1, resume=True).last).resize == "letterbox"


def test_the_oldest_files_hold_dense_kernels_transposed():
    network = load_network(write_model(Path(), KINDS["detection"]))
    parts = [struct.pack("<fffi", 0.001, 0.9, 0.0005, 64)]
    for place, weights in zip(network.weighted_layers, network.weights, strict=True):
        arrays = weights._replace(kernel=weights.kernel.T) if isinstance(place.layer, Connected) else weights
        parts += [arrays.named()[name].tobytes() for name in place.shapes]
    Path("old.weights").write_bytes(b"".join(parts))
    assert load_network("old.weights", cfg="toy.cfg").weights_id() == network.weights_id()


@pytest.mark.parametrize(
    ("kind", "old", "new", "section", "message"),
    [
        ("detection", "output=192", "output=190", "[detection]", "output=192"),
        ("detection", "crop_width=64", "crop_width=65", "[crop]", "larger than its 64x64 input"),
        ("detection", "size=3\nstride=1\npad=1", "size=5\nstride=1\npad=1", "[local]", "counts pixels"),
        ("detection", "coords=4", "coords=5", "coords=5", "not implemented"),
        ("region", "num=3", "num=4", "[region]", "num=4, but 3 anchors"),
        ("region", "bias_match=1", "tree=9k.tree", "tree=9k.tree", "not implemented"),
        ("region", "[reorg]\nstride=2", "[reorg]\nstride=3", "[reorg]", "multiple of 9 channels"),
        ("new_coords", "from=-4", "from=-5", "[scale_channels]", "needs 1x1x16 factors"),
        ("new_coords", "from=-2", "from=2", "[sam]", "needs 8x8x16 factors"),
        ("new_coords", "scale_x_y=2", "[route]\nlayers=-2", "[yolo]", "is read by a later layer"),
        ("gaussian", "num=4", "yolo_point=left_top", "yolo_point=left_top", "not implemented"),
    ],
)
def test_refusals_name_the_line(kind, old, new, section, message):
    text = KINDS[kind].replace(old, new)
    Path("net.cfg").write_text(text)
    with pytest.raises(Yolo3Error, match=rf"net\.cfg:{text.splitlines().index(section) + 1}: .*{message}"):
        read_cfg(Path("net.cfg"))


def test_a_missing_comma_is_read_as_darknet_does(caplog):
    Path("net.cfg").write_text(toy_cfg().replace("10, 16", "10 16"))
    assert read_cfg(Path("net.cfg")).anchors == ((8, 1016), (12, 24), (30, 44), (40, 0.5))
    assert caplog.text.count("is a comma missing?") == 1


def test_the_size_of_yolov1_weights_tells_their_classes():
    weights = write_model(Path(), KINDS["detection"])
    Path("other.cfg").write_text(KINDS["detection"].replace("classes=2", "classes=3").replace("=192", "=208"))
    with pytest.raises(Yolo3Error, match=r"classes=2, and output=192 before each \[detection\]"):
        load_network(weights, cfg="other.cfg")


def test_yolov1_takes_another_size_only_without_its_weights():
    weights = write_model(Path(), KINDS["detection"].replace("[crop]\ncrop_width=64\ncrop_height=64\nflip=0\n", ""))
    with pytest.raises(Yolo3Error, match=r"takes only 64x64, not 96x96: the weights of its \[local\]"):
        YOLO(weights, size=96)
    with pytest.raises(Yolo3Error, match="built for one input size"):
        YOLO(weights, model_image_size=(None, None))
    assert load_network(weights, size=64).size == (64, 64)
    assert load_source(weights, with_weights=False, size=96).size == (96, 96)
    with pytest.raises(Yolo3Error, match=r"\[crop\] layer is made for that size"):
        load_source(write_model(Path(), KINDS["detection"]), with_weights=False, size=96)


def test_yolov2_runs_at_each_size_from_the_same_cache():
    weights = write_model(Path(), KINDS["region"])
    for size in (64, 96, 64):
        pixels = np.zeros((1, size, size, 3), np.uint8)
        assert YOLO(weights, size=size).engine.run(pixels)[0].shape == (1, size // 16, size // 16, 21)
    with pytest.raises(Yolo3Error, match="export it again"):
        YOLO(yolo3.export(weights, "m.onnx"), size=96)


def test_a_network_with_attention_keeps_rectangular_inference():
    yolo = YOLO(write_model(Path(), KINDS["new_coords"]), resize="letterbox")
    assert yolo.network.takes_any_size and len(yolo.detect(SAMPLES / "coffee.jpg", 0.01))


def test_yolov1_scores_stay_within_one_and_none_is_lost_to_a_low_confidence():
    network = load_network(write_model(Path(), KINDS["detection"]))
    raw = np.zeros((4, 4, 12), np.float32)
    raw[1, 2] = [0, 3, 0.2, 0.5, 0.5, 0.25, 0.5, 0.5, 0, 0, 1, 1]  # classes, confidences, boxes
    cells = likely_cells([raw], network.heads, np.zeros((64, 64, 3)), np.full(2, 0.5))
    ((found, _),) = decode([cells], network, np.full(2, 0.5))
    assert found.scores.tolist() == [1, 0.6] and found.class_ids.tolist() == [1, 1]
    assert found.boxes[1].tolist() == [32, 12, 48, 28]


def test_yolov2_counts_its_anchors_in_cells():
    draw_squares()
    weights = write_model(Path(), KINDS["region"])
    fitted = yolo3.anchors.fit("set", weights, output="anchors.txt")
    assert 18 / 16 <= np.min(fitted.anchors) <= np.max(fitted.anchors) <= 27 / 16 and fitted.after.mean_iou > 0.8
    assert load_network(weights, anchors="anchors.txt").anchors == fitted.anchors
    with pytest.raises(Yolo3Error, match=r"looks like pixels.*divide them by 16"):
        load_network(weights, anchors=[(10, 11), (20, 22), (40, 32)])


def test_anchors_in_cells_are_judged_at_the_size_that_is_asked_for():
    weights, anchors = write_model(Path(), KINDS["region"]), ((1, 1), (5, 5), (15, 15))
    assert load_network(weights, size=256, anchors=anchors).anchors == anchors
    assert load_source("toy.cfg", size=256, anchors=anchors).anchors == anchors


def test_yolov1_has_no_anchors():
    draw_squares(colours=("red",), images=2)
    network = replace(load_network(write_model(Path(), KINDS["detection"])), class_names=("red", "blue"))
    assert YOLO(network).anchors.shape == (0, 2)
    assert [trial.network.resize for trial in yolo3.probe("set", network).trials] == ["stretch", "letterbox"]
    for use in (lambda: YOLO(network, anchors=[(1, 2)]), lambda: yolo3.anchors.fit("set", network)):
        with pytest.raises(Yolo3Error, match="has no anchors"):
            use()

"""Against keras-yolo3's own outputs for files that it saved under Keras 2."""

import shutil
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from support import DATA, assert_has_rows, needs_data

from yolo3 import YOLO, Yolo3Error
from yolo3.models.loading import load_network

pytestmark = needs_data
TINY = DATA / "keras2/yolov3-tiny-narrow-weights.h5"


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["openvino", "keras"])
@pytest.mark.parametrize("kind", ["", "-weights"])
@pytest.mark.parametrize("name", ["yolov3-narrow", "yolov3-tiny-narrow"])
def test_outputs(name, kind, engine):
    yolo = YOLO(DATA / f"keras2/{name}{kind}.h5", engine=engine, precision="float32")
    assert_has_rows(yolo, DATA / f"keras2/{name}.csv", relative=1e-3)


@pytest.mark.parametrize("shift", [-1, 95])
def test_suffixes_may_start_anywhere_or_be_absent(shift):
    with h5py.File(TINY) as source, h5py.File("renamed.h5", "w") as renamed:
        renamed.attrs["keras_version"] = "2.2.4-tf"
        for name in source:
            kind, _, number = name.rpartition("_")
            source.copy(name, renamed, f"{kind}_{int(number) + shift}".removesuffix("_0"))
    pairs = zip(load_network("renamed.h5").weights, load_network(TINY).weights, strict=True)
    assert all(np.array_equal(a.kernel, b.kernel) and np.array_equal(a.bias, b.bias) for a, b in pairs)


def test_a_mismatch_says_what_the_file_holds():
    Path("names.txt").write_text("a\nb")
    Path("anchors.txt").write_text("1,2, " * 9)
    with pytest.raises(Yolo3Error, match="has 2 names, but the model has 3 classes"):
        YOLO(model_path=TINY, classes_path="names.txt")
    with pytest.raises(Yolo3Error, match="has 9 anchors, but the model has 6"):
        YOLO(model_path=TINY, anchors_path="anchors.txt")


def test_its_keywords():
    image = Image.open(DATA / "parity/dog_416x320.png").resize((200, 100))
    own_size = YOLO(model_path=TINY, score=0.01, iou=0.5, model_image_size=(None, None), gpu_num=1)
    fixed = YOLO(model_path=TINY, score=0.01, iou=0.5, model_image_size=(96, 192))
    assert len(found := own_size.detect(image)) and np.array_equal(found.boxes, fixed.detect(image).boxes)
    own_size.close_session()


def test_convert_does_not_replace_their_model(cli, toy):
    Path("model_data").mkdir()
    shutil.copy(TINY, "model_data/yolo.h5")
    assert "not written by yolo3" in cli("convert", toy.with_suffix(".cfg"), toy, "model_data/yolo.h5", status=1).err
    assert load_network().epsilon == 1e-3


def test_depthwise_layers_are_numbered_by_themselves():
    """As Keras 2 saves a network whose layers were given no names."""
    cfg = DATA / "darknet/yolo-fastest-1.1-xl.cfg"
    network, counts = load_network(cfg.with_suffix(".weights")), Counter()
    with h5py.File("fastest.h5", "w") as file:
        file.attrs["keras_version"] = "2.3.1"

        def add(kind, **arrays):
            counts[kind] += 1
            group = file.create_group(name := f"{kind}_{counts[kind]}")
            group.attrs["weight_names"] = [f"{name}/{key}:0".encode() for key in arrays]
            group.update({f"{name}/{key}:0": values for key, values in arrays.items()})

        for (_, layer, _), (kernel, bias, norm) in zip(network.weighted_layers, network.weights, strict=True):
            if layer.groups > 1:
                add("depthwise_conv2d", depthwise_kernel=kernel.transpose(2, 3, 0, 1))
            else:
                add("conv2d", kernel=kernel.transpose(2, 3, 1, 0), **({} if norm else {"bias": bias}))
            if norm:
                add("batch_normalization", gamma=norm.gamma, beta=bias, moving_mean=norm.mean, moving_variance=norm[2])
    assert counts["depthwise_conv2d"] > 20
    assert load_network("fastest.h5", cfg=cfg).weights_id() == network.weights_id()

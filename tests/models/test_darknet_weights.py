import struct
from pathlib import Path

import numpy as np
import pytest
from support import random_weights, toy_cfg, write_model

from yolo3 import Yolo3Error
from yolo3.models.loading import load_network


def kernels(path, cfg=None):
    return np.concatenate([each.kernel.ravel() for each in load_network(path, cfg=cfg).weights])


@pytest.mark.parametrize("header", [struct.pack("<iiii", 0, 1, 0, 9), struct.pack("<iiii", 0, 2, 0, 9)])
def test_short_headers(toy, header):
    Path("old.weights").write_bytes(random_weights(load_network(toy), header=header))
    assert np.array_equal(kernels("old.weights", toy.with_suffix(".cfg")), kernels(toy))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"\n<!DOCTYPE html><html>" + b" " * 99, "HTML page"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: data[:5001], "cut download"),
        (lambda data: data[:-4], "cut download"),
        (lambda data: b"", "cut download"),
        (lambda data: data[: 20 + 4 * 8 * (27 + 4)], "first 1 of 9 convolutions: a backbone only"),
        (lambda data: data + b"1234", "where the cfg needs"),
        (lambda data: data[:-4] + struct.pack("<f", np.nan), "NaN"),
    ],
)
def test_a_wrong_file_is_named(toy, spoil, message):
    Path("bad.weights").write_bytes(spoil(toy.read_bytes()))
    with pytest.raises(Yolo3Error, match=message):
        kernels("bad.weights", toy.with_suffix(".cfg"))


def test_the_size_tells_the_class_count(toy, tmp_path):
    write_model(tmp_path, toy_cfg(80), "coco")
    with pytest.raises(Yolo3Error, match="this size fits 3 classes, not 80"):
        load_network(toy, cfg="coco.cfg")


@pytest.mark.parametrize(("count", "first"), [(80, "person"), (20, "aeroplane"), (3, "0")])
def test_default_class_names(tmp_path, count, first):
    assert load_network(write_model(tmp_path, toy_cfg(count))).class_names[0] == first

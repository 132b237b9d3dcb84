from pathlib import Path

import pytest
from support import DARKNET_CFGS, DATA, needs_data, toy_cfg

from yolo3 import Yolo3Error
from yolo3.io.files import MODEL_DATA
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.darknet.cfg import format_cfg, read_cfg


def read(text, encoding="utf-8"):
    Path("net.cfg").write_bytes(text.encode(encoding))
    return read_cfg(Path("net.cfg"))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_shipped_cfgs_come_from_the_architectures(name):
    assert (MODEL_DATA / f"{name}.cfg").read_text() == format_cfg(ARCHITECTURES[name]())
    assert read(format_cfg(ARCHITECTURES[name](7))) == ARCHITECTURES[name](7)


@needs_data
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architectures_equal_darknets(name):
    path = DATA / "darknet" / f"{name}.cfg" if name != "yolov2-tiny" else DARKNET_CFGS / "yolov2-tiny.cfg"
    if not path.is_file():
        pytest.skip("Debian's darknet is not installed")
    assert read_cfg(path).layers == ARCHITECTURES[name]().layers


def test_yolov3_has_three_grids():
    assert [shape[:3] for shape in ARCHITECTURES["yolov3"](1).head_shapes] == [(18, n, n) for n in (13, 26, 52)]


def test_a_cfg_as_people_save_it():
    messy = "; mine\n" + toy_cfg().replace("=", "\t= ").replace("\n", " # note\r\n\r\n").replace("leaky", "Leaky")
    assert read(messy.replace("convolutional", "CONV"), "utf-16") == read(toy_cfg())


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("[upsample]", "[conv_lstm]", "[conv_lstm]", r"\[conv_lstm\] is not implemented"),
        ("activation=leaky", "activation=selu", "activation=selu", "activation=selu is not implemented"),
        ("num=4", "new_coords=1", "[yolo]", "needs activation=logistic"),
        ("pad=1", "dilation=2", "dilation=2", "dilation=2 is not implemented"),
        ("filters=8", "filters=eight", "filters=eight", "not a valid value"),
        ("classes=3", "classes=2", "[yolo]", "needs filters=14"),
        ("mask=2,3", "mask=2,4", "[yolo]", "anchor 4"),
        ("layers=-3", "layers=40", "[route]", "layer 40"),
        ("stride=2", "stride=0", "[convolutional]", "out of range"),
    ],
)
def test_refusals_name_the_line(old, new, line, message):
    text = toy_cfg().replace(old, new, 1)
    with pytest.raises(Yolo3Error, match=rf"net\.cfg:{text.splitlines().index(line) + 1}: .*{message}"):
        read(text)


def test_keys_without_effect_are_accepted():
    assert read(toy_cfg().replace("num=4", "num=4\nnew_coords=0\njitter=.3")) == read(toy_cfg())

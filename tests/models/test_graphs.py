"""Both engines and both Keras formats, against Darknet's rules written plainly in NumPy."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import conv, head, write_model

from yolo3 import Yolo3Error, export
from yolo3.inference.engines import EngineSettings, start_engine
from yolo3.models.darknet.cfg import format_cfg, read_cfg
from yolo3.models.heads.yolo import Yolo
from yolo3.models.keras.keras_file import save_keras
from yolo3.models.keras.keras_import import keras
from yolo3.models.layers.joining import Route, Shortcut
from yolo3.models.layers.layer import Layer
from yolo3.models.layers.spatial import MaxPool, Upsample
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.loading import load_network

pytestmark = pytest.mark.slow

ACTIVATIONS = {
    "linear": lambda x: x,
    "leaky": lambda x: np.maximum(x, 0.1 * x),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "swish": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
}
GROUPED = "batch_normalize=1\ngroups="
EVERYTHING = "".join(
    [
        "[net]\nwidth=80\nheight=48\n",
        conv(8, 3, 2, "mish") + "[maxpool]\nsize=3\nstride=2\n" + conv(16, 3, 1, "swish", f"{GROUPED}8"),
        conv(12, 3, 1, "relu6", f"{GROUPED}4") + "[shortcut]\nfrom=-2\nactivation=leaky\n",
        conv(64, 1, 1, "relu") + "[shortcut]\nfrom=-2\n[dropout]\nprobability=.3\n[maxpool]\nsize=2\nstride=2\n",
        conv(64, 3) + conv(64, 1) + conv(64, 3) + "[shortcut]\nfrom=-4\n[maxpool]\nsize=2\nstride=1\n",
        "[route]\nlayers=-1,-2\ngroups=2\ngroup_id=1\n[maxpool]\nsize=2\nstride=2\npadding=0\n",
        conv(64, 3, 1, "logistic") + head("2,3", 2, "scale_x_y=1.1"),
        "[route]\nlayers=-3\n[upsample]\n[route]\nlayers=-1,12\n" + head("0,1", 2),
    ]
)
PIXELS = np.random.default_rng(0).integers(256, size=(2, 48, 80, 3), dtype=np.uint8)


def plain_forward(network, x):
    def windows(x, layer, before, after, fill):
        padded = np.pad(x, ((before, after), (before, after), (0, 0)), constant_values=fill)
        return sliding_window_view(padded, (layer.size, layer.size), axis=(0, 1))[:: layer.stride, :: layer.stride]

    outputs, heads, weights = [], [], iter(network.weights)
    for layer in network.layers:
        if isinstance(layer, Convolutional):
            kernel, bias, norm = next(weights)
            patches = np.split(windows(x, layer, layer.padding, layer.padding, 0), layer.groups, axis=2)
            groups = zip(patches, np.split(kernel, layer.groups), strict=True)
            x = np.concatenate([np.einsum("yxcij,fcij->yxf", *pair) for pair in groups], axis=2)
            x = (x - norm.mean) / np.sqrt(norm.variance + 1e-5) * norm.gamma if norm else x
            x = ACTIVATIONS[layer.activation](x + bias)
        elif isinstance(layer, MaxPool):
            x = windows(x, layer, layer.padding // 2, layer.padding - layer.padding // 2, -np.inf).max(axis=(3, 4))
        elif isinstance(layer, Shortcut):
            x, shared = x.copy(), min(x.shape[2], outputs[layer.source].shape[2])
            x[..., :shared] += outputs[layer.source][..., :shared]
            x = ACTIVATIONS[layer.activation](x)
        elif isinstance(layer, Route):
            x = np.dstack([np.dsplit(outputs[source], layer.groups)[layer.group_id] for source in layer.sources])
        elif isinstance(layer, Upsample):
            x = x.repeat(layer.stride, 0).repeat(layer.stride, 1)
        elif isinstance(layer, Yolo):
            heads.append(x)
        outputs.append(x)
    return heads


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return load_network(write_model(tmp_path_factory.mktemp("everything"), EVERYTHING))


def assert_plain(network, outputs):
    for image, pixels in enumerate(PIXELS):
        for output, expected in zip(outputs, plain_forward(network, pixels / 255), strict=True):
            np.testing.assert_allclose(output[image], expected, atol=2e-4)


@pytest.mark.parametrize(("engine", "machine"), [("keras", ""), ("openvino", "x86_64"), ("openvino", "no winograd")])
def test_engines(network, engine, machine, monkeypatch):
    monkeypatch.setattr("yolo3.inference.engines.openvino_engine.machine", lambda: machine)
    assert_plain(network, start_engine(network, EngineSettings(engine, "float32")).run(PIXELS))


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_files_open_in_plain_keras_and_in_ours(network, name):
    save_keras(network, Path(name))
    assert_plain(network, keras.models.load_model(name).predict_on_batch(PIXELS / np.float32(255)))
    again = load_network(name)
    assert again == network
    for ours, theirs in zip(again.weights, network.weights, strict=True):
        assert all(map(np.array_equal, ours, theirs, strict=True))


def test_the_cfg_writer_keeps_every_layer(network):
    Path("again.cfg").write_text(format_cfg(network))
    assert read_cfg(Path("again.cfg")).layers == network.layers


def test_a_file_saved_by_keras_is_not_overwritten(toy):
    network = load_network(toy)
    save_keras(network, Path("ours.keras")).save("theirs.keras")
    with pytest.raises(Yolo3Error, match="not written by yolo3"):
        export(network, Path("theirs.keras"))


@pytest.mark.parametrize("engine", ["keras", "openvino"])
def test_a_builder_refuses_a_layer_that_it_does_not_know(toy, engine):
    network = load_network(toy)
    network = replace(network, layers=(*network.layers, Layer()), weights=list(network.weights))
    with pytest.raises(Yolo3Error, match=r"layer 14: \[layer\] cannot be built"):
        start_engine(network, EngineSettings(engine, "float32"))


def test_our_own_file_needs_no_keras_config(toy):
    save_keras(load_network(toy), Path("ours.keras"))
    with zipfile.ZipFile("ours.keras") as source, zipfile.ZipFile("bare.keras", "w") as bare:
        for name in ("yolo3.json", "model.weights.h5"):
            bare.writestr(name, source.read(name))
    assert len(list(load_network("bare.keras").weights)) == 9
    Path("cut.keras").write_bytes(Path("ours.keras").read_bytes()[:9000])
    with pytest.raises(Yolo3Error, match="cut short"):
        load_network("cut.keras")


def test_folded_weights_can_be_read_again_and_never_run_out_in_silence(toy):
    from yolo3.models.keras.builder import build_model

    folded = load_network(toy).folded()
    first, second = (build_model(folded).get_weights() for _ in range(2))
    assert all(map(np.array_equal, first, second, strict=True))
    with pytest.raises(Yolo3Error, match="weights end before layer 0"):
        build_model(replace(folded, weights=iter(())))

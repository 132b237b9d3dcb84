"""`load_model`, and what survives Keras's own load, fit and save."""

import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import DATA, SAMPLES, SCRIPTS, needs_data

import yolo3
from yolo3 import YOLO, Yolo3Error, load_model
from yolo3.io.files import MODEL_DATA
from yolo3.models.keras.description import find_description
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network

pytestmark = pytest.mark.slow

IMAGE = SAMPLES / "coffee.jpg"


def same_detections(first, second):
    a, b = (each if isinstance(each, YOLO) else YOLO(each) for each in (first, second))
    a, b = a.detect(IMAGE, 0.05), b.detect(IMAGE, 0.05)
    return len(a) > 0 and a.names == b.names and np.array_equal(a.boxes, b.boxes) and np.array_equal(a.scores, b.scores)


def test_layers_are_named_after_the_cfg(toy):
    model = load_model(toy)
    names = {layer.name for layer in model.layers}
    assert names >= {"conv_0", "norm_0", "leaky_0", "route_8", "upsample_9", "route_10", "conv_12"}
    assert model.output_names == ["head_0", "head_1"] and max(map(len, names)) < 20
    assert model.count_params() == load_network(toy).parameter_count
    assert all(type(layer).__module__.startswith("keras.") for layer in model.layers)


def test_the_metadata_survives_plain_keras(toy):
    network = load_network(toy, resize="stretch", size=(96, 64)).with_masks([(1, 3), (0, 1)])
    network = replace(network, epsilon=0.03, class_names=("a/b", '猫 "x"', "c"))
    yolo3.export(network, "ours.keras")
    load_model(network).save("theirs.keras")
    done = subprocess.run([sys.executable, SCRIPTS / "plain_keras.py", "ours.keras"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in ("theirs.keras", "ours-saved.keras", "ours-saved.h5", "ours-saved.weights.h5"):
        assert load_network(name) == network and same_detections(name, network)
    assert load_network("ours-trained.keras") == network and not same_detections("ours-trained.keras", network)
    assert same_detections(keras.models.load_model("ours.keras"), network)


@needs_data
def test_the_official_tiny_weights_keep_their_masks_even_with_the_shipped_cfg():
    cfg, weights = MODEL_DATA / "yolov3-tiny.cfg", DATA / "darknet/yolov3-tiny.weights"
    model = keras.models.load_model(yolo3.convert(cfg, weights, "tiny.keras").path)
    model.save("again.keras")
    assert same_detections("again.keras", "tiny.keras")
    assert load_network("again.keras", cfg=cfg).masks == [(3, 4, 5), (1, 2, 3)]
    assert not load_network("again.keras").official  # it may have been trained since

    with zipfile.ZipFile("again.keras") as source, zipfile.ZipFile("bare.keras", "w") as bare:
        bare.writestr("config.json", "{}")
        bare.writestr("model.weights.h5", source.read("model.weights.h5"))
    with pytest.raises(Yolo3Error, match="`cfg`"):
        load_network("bare.keras")
    assert load_network("bare.keras", cfg=cfg).masks == [(3, 4, 5), (1, 2, 3)]


def test_loading_runs_no_code(toy):
    model = load_model(toy)
    trap = keras.layers.Lambda(lambda x: __import__("pathlib").Path("ran").touch() or x, output_shape=lambda s: s)
    keras.Model(model.input, [trap(model.output[0]), model.output[1]]).save("trap.keras")
    Path("ran").unlink(missing_ok=True)
    assert same_detections(load_model("trap.keras"), toy) and not Path("ran").exists()


def test_a_model_inside_another_is_found_but_added_weights_are_refused(toy):
    model, image = load_model(toy), keras.Input((None, None, 3))
    outputs = model(keras.layers.Rescaling(1 / 255)(image))
    keras.Model(image, outputs).save("wrapped.keras")
    assert same_detections("wrapped.keras", toy)
    with pytest.raises(Yolo3Error, match="does not describe"):
        YOLO(keras.Model(image, keras.layers.Dense(16)(outputs[0])))


def test_a_damaged_description_is_named():
    with pytest.raises(Yolo3Error, match="damaged"):
        find_description('"yolo3_metadata-eJwrSS0uAQAEXQ"', "x.keras")


def test_new_classes(pets):
    model = load_model(pets, new_classes=["dog", "yak"])
    before, after = (YOLO(each, precision="float32").detect(IMAGE, 0.01) for each in (pets, model))
    np.testing.assert_allclose(after[after.names == "dog"].scores, before[before.names == "dog"].scores, atol=1e-5)
    assert "dog" in after.names and after.class_names == ("dog", "yak")
    for wrong in ("dog", [], ["dog", "dog"], [1], 3):
        with pytest.raises(Yolo3Error, match="new_classes"):
            load_model(pets, new_classes=wrong)


def test_a_cfg_alone_gives_random_weights_and_says_so(toy, caplog):
    assert load_model(toy.with_suffix(".cfg")).output_shape == [(None, None, None, 16)] * 2
    assert "random weights" in caplog.text


def test_a_detector_follows_its_model(toy):
    yolo = YOLO(toy)
    assert yolo.model is yolo.model and same_detections(yolo, toy)
    yolo.model.set_weights([0.9 * weights for weights in yolo.model.get_weights()])
    assert same_detections(pickle.loads(pickle.dumps(yolo)), yolo.model)
    assert same_detections(yolo, yolo.model) and not same_detections(yolo, toy)

    conv = yolo.model.get_layer("conv_2")  # a change that does not reach the heads
    conv.set_weights([-conv.get_weights()[0]])
    assert same_detections(yolo, yolo.model)


def test_a_lora_update_counts(toy):
    model = load_model(toy)
    conv = model.get_layer("conv_2")
    conv.enable_lora(2)
    conv.lora_kernel_b.assign(np.ones(conv.lora_kernel_b.shape))
    model.save("merged.keras")
    assert same_detections(model, "merged.keras") and not same_detections(model, toy)


def test_the_model_is_channels_last_whatever_keras_is_set_to(toy):
    keras.config.set_image_data_format("channels_first")
    try:
        assert load_model(toy).output_shape[0] == (None, None, None, 16)
    finally:
        keras.config.set_image_data_format("channels_last")

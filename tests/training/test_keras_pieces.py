"""`Batches`, `YoloLoss` and `MeanAveragePrecision` in a plain `compile` and `fit`."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from support import SCRIPTS, conv, draw_squares, head, write_model

import yolo3
from yolo3 import Batches, MeanAveragePrecision, Yolo3Error, load_dataset, load_model
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network
from yolo3.training.targets import Kind, Targets

pytestmark = pytest.mark.slow


def squares(images=10):
    draw_squares(images=images)
    return load_dataset(yolo3.labels.split("set", ".", val=0.2, test=0))


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_a_plain_fit_with_kerass_own_callbacks(toy, backend):
    if not find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    squares(images=150)
    commands = [[SCRIPTS / "keras_fit.py", toy], [SCRIPTS / "plain_keras.py", "mine.keras"]]
    for command in commands:
        settings = os.environ | {"KERAS_BACKEND": backend}
        done = subprocess.run([sys.executable, *command], env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert len(load_network("mine-trained.keras").trained_on) == 120


def test_a_model_with_one_head(tmp_path):
    data = squares()
    weights = write_model(tmp_path, f"[net]\nwidth=64\nheight=64\n{conv(8, 3, 2)}{conv(8, 3, 2)}{head('2,3', 1)}")
    model = load_model(weights, new_classes=data.class_names)
    model.compile("adam", yolo3.YoloLoss(model))
    logs = model.fit(Batches(data["train"], model), epochs=2, verbose=0).history
    np.testing.assert_allclose(
        sum(np.array(logs[f"{term}_loss"]) for term in ("box", "objectness", "class")), logs["loss"], rtol=1e-4
    )
    images, targets = Batches(data["val"], model)[0]
    expected = model.evaluate(images, targets, verbose=0, return_dict=True)["loss"]
    assert float(model.loss(targets, model(images))) == pytest.approx(expected)


def test_batches_are_seeded_and_change_with_the_epoch(toy):
    data = squares()
    model = load_model(toy, new_classes=data.class_names)
    batches, again = Batches(data["train"], model, 3), Batches(data["train"], model, 3)
    assert len(list(batches)) == len(batches) == 3 and batches[-1][0].shape == (3, 64, 64, 3)
    assert np.array_equal(batches[1][0], again[1][0])
    again.on_epoch_end()
    assert not np.array_equal(batches[1][0], again[1][0])


def test_validation_batches_are_the_plain_images_and_are_not_recorded(toy):
    data = squares()
    model = load_model(toy, new_classes=["emu", *reversed(data.class_names)])
    images, targets = Batches(data["val"], model)[0]
    assert not load_network(model).trained_on and len(images) == 2
    assert np.array_equal((255 * images[0]).round(), keras.utils.load_img(data["val"].image_paths[0]))
    first, table = Targets.unpack(keras.ops, targets[0][:, 0]), data["val"].table
    assert np.array_equal(first.boxes, table.boxes) and (np.array(first.kinds) == Kind.POSITIVE).all()
    assert np.array_equal(first.class_ids, 2 - table.class_ids)  # paired by name


def test_mistakes_are_named(pets):
    data, model = squares(), load_model(pets)
    with pytest.raises(Yolo3Error, match=r"no class blue, red.*new_classes"):
        Batches(data["train"], model)
    with pytest.raises(Yolo3Error, match="load_dataset"):
        Batches("set", model)
    with pytest.raises(Yolo3Error, match="load_model"):
        yolo3.YoloLoss(keras.Sequential([keras.layers.Dense(1)]))
    callback = MeanAveragePrecision(data["val"])
    callback.set_model(model)
    with pytest.raises(Yolo3Error, match="none of the validation classes"):
        callback.on_train_begin()


def test_a_diverged_model_scores_zero(toy):
    data = squares()
    model, callback, logs = load_model(toy, new_classes=data.class_names), MeanAveragePrecision(data), {}
    conv = model.get_layer("conv_1")
    conv.set_weights([np.nan * conv.get_weights()[0]])
    callback.set_model(model)
    callback.on_epoch_end(0, logs)
    assert logs == {"val_map": 0}
    with pytest.raises(Yolo3Error, match="NaN"):
        yolo3.YOLO(model)


def test_weights_load_whether_or_not_either_model_was_compiled(toy):
    data = squares()
    plain, trained = (load_model(toy, new_classes=data.class_names) for _ in range(2))
    plain.save_weights("plain.weights.h5")
    trained.compile("adam", yolo3.YoloLoss(trained))
    trained.fit(Batches(data["train"], trained), verbose=0, callbacks=[keras.callbacks.BackupAndRestore("backup")])
    trained.save_weights("trained.weights.h5")
    before, after = plain.get_weights(), trained.get_weights()
    for model in (plain, trained):
        for name, expected in (("trained", after), ("plain", before)):
            model.load_weights(f"{name}.weights.h5")
            assert all(map(np.array_equal, model.get_weights(), expected, strict=True))


def test_held_out_images_are_not_trained_on_by_default(toy):
    data = squares()
    model = load_model(toy, new_classes=data.class_names)
    shutil.copytree("set", "other/valid")
    assert not Batches(load_dataset("other/valid"), model).training
    assert not Batches(load_dataset("set", split="val.txt"), model).training
    with pytest.raises(Yolo3Error, match="has validation or test images"):
        Batches(data, model)
    assert not load_network(model).trained_on and Batches(data, model, training=True).training

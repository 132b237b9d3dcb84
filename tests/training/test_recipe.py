"""The fused blocks, the average of the weights, and the choice of the best epoch."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import SCRIPTS, conv, draw_squares, head, write_model

from yolo3 import MeanAveragePrecision, Yolo3Error, load_dataset, load_model, train
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network
from yolo3.training.array_files import as_arrays, write_arrays
from yolo3.training.checkpoint import Epoch, _Header, best_epoch, is_new_best, read_checkpoint

pytestmark = pytest.mark.slow

POOL = "[maxpool]\nsize=2\nstride={}\n"
BLOCKS = "".join(
    [
        "[net]\nwidth=48\nheight=32\n"
        + conv(8, 3)
        + POOL.format(2)
        + conv(16, 3, 1, "relu6", "batch_normalize=1\ngroups=8"),
        POOL.format(1) + conv(8, 3, 1, "mish") + POOL.format(2) + conv(8, 3) + POOL.format(1) + "[shortcut]\nfrom=-2\n",
        conv(8, 3, 2) + conv(8, 3, more="batch_normalize=1\ngroups=2") + conv(8) + head("0,1", 2),
    ]
)


@pytest.mark.parametrize("frozen_norms", [True, False])
def test_fused_blocks_give_the_plain_outputs_and_gradients(frozen_norms):
    import tensorflow as tf

    from yolo3.training.fused import fuse

    plain, fused = (load_model(write_model(Path(), BLOCKS)) for _ in range(2))
    fuse(fused)
    images, results = np.random.default_rng(0).random((2, 32, 48, 3), np.float32), []
    for model in (plain, fused):
        for layer in model.layers:
            layer.trainable = not (frozen_norms and layer.name.startswith("norm"))
        with tf.GradientTape() as tape:
            outputs = keras.tree.flatten(model(images, training=True))[0]
            loss = tf.reduce_sum(tf.sin(outputs))
        results.append([outputs, *tape.gradient(loss, model.trainable_variables), *model.get_weights()])
    for expected, found in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4 * np.abs(expected).max())


def test_the_saved_model_is_the_average_and_training_goes_on_from_the_weights(toy):
    draw_squares()
    seen = {"steps": [], "begin": []}

    class Spy(keras.callbacks.Callback):
        def kernel(self):
            return self.model.get_layer("conv_0").kernel.numpy()

        def on_train_batch_end(self, batch, logs=None):
            seen["steps"].append(self.kernel())

        def on_epoch_begin(self, epoch, logs=None):
            seen["begin"].append(self.kernel())

    result = train("set", toy, epochs=5, frozen_epochs=0, batch_size=4, callbacks=[Spy()], verbose=0)
    assert len(seen["steps"]) == 20 and np.array_equal(seen["begin"][4], seen["steps"][15])
    average = seen["steps"][7]
    for number in range(9, 21):
        average = average + 8 / number * (seen["steps"][number - 1] - average)
    np.testing.assert_allclose(load_model(result.last).get_layer("conv_0").kernel.numpy(), average, atol=1e-7)
    assert np.abs(average - seen["steps"][-1]).max() > 1e-6


def test_a_lucky_early_epoch_wins_only_on_enough_images():
    history = [Epoch(1, 9, 0.80, 0, 1, True), Epoch(2, 8, 0.83, 0, 1, True)]
    assert is_new_best(0.80, history, validation_images=12) and not is_new_best(0.80, history, validation_images=500)
    assert not is_new_best(0.7, history, validation_images=12)


def test_a_version_3_checkpoint_keeps_its_best_epoch(toy):
    history = [
        {"epoch": at + 1, "loss": 1, "map": score, "learning_rate": 0, "seconds": 1}
        for at, score in enumerate((0.5, 0.7, 0.69))
    ]
    write_arrays(Path("old.npz"), _Header(3, {}, history), weights=as_arrays(load_network(toy).weights))
    saved = read_checkpoint(Path("old.npz"))
    assert best_epoch(saved.history).epoch == 2
    assert replace(load_network(toy), weights=saved.average).weights_id() == load_network(toy).weights_id()


def test_the_optimiser_needs_no_numpy_on_pytorchs_device(toy):
    pytest.importorskip("torch")
    done = subprocess.run(
        [sys.executable, SCRIPTS / "meta_device.py", toy],
        env=os.environ | {"KERAS_BACKEND": "torch"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_a_layer_that_leads_nowhere_is_named():
    draw_squares()
    cfg = "[net]\nwidth=64\nheight=64\n" + conv(8, 3, 2) + conv(8) + "[route]\nlayers=0\n" + head("0,1", 2)
    with pytest.raises(Yolo3Error, match="layer 1 leads to no head"):
        train("set", write_model(Path(), cfg))


def test_the_map_callback_forgets_an_interrupted_fit(toy):
    draw_squares()
    data = load_dataset("set")
    callback, scores = MeanAveragePrecision(data), []
    for source in (write_model(Path(), BLOCKS, "other"), toy, toy):
        callback = MeanAveragePrecision(data) if len(scores) == 2 else callback
        callback.set_model(load_model(source, new_classes=data.class_names))
        callback.on_train_begin()
        callback.on_epoch_end(0, logs := {})
        scores.append(logs["val_map"])
    assert scores[1] == scores[2]

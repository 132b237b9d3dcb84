import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import SCRIPTS, draw_squares, toy_cfg, voc_xml

from yolo3 import YOLO, Batches, Yolo3Error, YoloLoss, evaluate, load_dataset, load_model, train
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.formats.record import ReadOptions
from yolo3.models.architectures.yolov3 import yolov3
from yolo3.models.keras.backends import dtype_policy
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network
from yolo3.models.start import load_source, starting_point
from yolo3.training import run_callbacks
from yolo3.training.checkpoint import read_checkpoint
from yolo3.training.splits import load_examples

pytestmark = pytest.mark.slow


def weights_of(path):
    return np.concatenate([each.kernel.ravel() for each in load_network(path).weights])


@pytest.mark.parametrize("colours", [("red",), ("red", "blue")])
def test_it_learns_from_nothing_and_the_result_runs_on_both_engines(cli, colours):
    draw_squares(colours, images=160)
    Path("toy.cfg").write_text(toy_cfg())
    said = cli(
        "train",
        "--data",
        "set",
        "--model",
        "toy.cfg",
        "--epochs",
        "10",
        "--batch-size",
        "4",
        "--learning-rate",
        "0.005",
    )
    assert "from nothing" in said.out and "Epoch 10/10" in said.err and Path("trained/curves.png").is_file()
    for engine in ("openvino", "keras"):
        yolo = YOLO("trained/best.keras", engine=engine)
        found = {str(image): yolo.detect(f"set/{image}.png", 0.01) for image in range(160)}
        assert evaluate("set", found).map > 0.85
        assert np.median([each.scores[0] for each in found.values()]) > 0.5


def test_a_resumed_run_equals_an_unbroken_one(cli, toy, monkeypatch):
    draw_squares()
    command = ["train", "--data", "set", "--model", toy, "--epochs", "3", "--frozen-epochs", "1"]
    cli(*command, "--output", "whole")
    publish = run_callbacks.publish

    def killed(network, history, lists, output):
        if len(history) == 2:
            raise KeyboardInterrupt
        return publish(network, history, lists, output)

    with monkeypatch.context() as patch:
        patch.setattr(run_callbacks, "publish", killed)
        cli(*command, status=130)
    assert "--resume" in cli(*command, status=1).err
    assert "other seed" in cli(*command, "--resume", "--seed", "1", status=1).err.replace("data and ", "")
    assert "resuming after epoch 2" in cli(*command, "--resume").err
    np.testing.assert_allclose(weights_of("trained/last.keras"), weights_of("whole/last.keras"), atol=1e-5)
    assert np.abs(weights_of("whole/last.keras")[:216] - weights_of(toy)[:216]).max() > 1e-4


def test_nan_stops_and_keeps_the_last_good_model(cli, toy, monkeypatch):
    draw_squares()
    batch = Batches.__getitem__

    def spoiled(self, index):
        pixels, targets = batch(self, index)
        return pixels * (np.nan if self.epoch == 1 else 1), targets

    monkeypatch.setattr(Batches, "__getitem__", spoiled)
    said = cli("train", "--data", "set", "--model", toy, "--epochs", "3", status=1)
    assert "NaN in epoch 2" in said.err and np.isfinite(weights_of("trained/last.keras")).all()
    assert len(read_checkpoint(Path("trained/checkpoint.npz")).history) == 1


def test_the_labels_are_checked_and_split(caplog):
    draw_squares(images=20)
    Path("set/0.xml").write_text(voc_xml(("red", 30, 30, 5, 5), size=(64, 64)))
    training, validation = load_examples(find_layout(Path("set"), ReadOptions()))
    assert (len(training.paths), len(validation.paths), len(training.table) + len(validation.table)) == (18, 2, 19)
    assert "Left out 1 box" in caplog.text and not set(training.paths) & set(validation.paths)
    assert load_examples(find_layout(Path("set"), ReadOptions()))[1].paths == validation.paths
    Path("val.txt").write_text("1\n2\n3")
    assert len(load_examples(find_layout(Path("set"), ReadOptions()), None, Path("val.txt"))[0].paths) == 17
    Path("names.txt").write_text("red")
    with pytest.raises(Yolo3Error, match="lacks blue"):
        load_examples(find_layout(Path("set"), ReadOptions(classes=Path("names.txt"))))
    Path("set/1.png").unlink()
    with pytest.raises(Yolo3Error, match="missing image"):
        load_examples(find_layout(Path("set"), ReadOptions()))


def test_known_classes_keep_their_weights(toy):
    source = replace(load_network(toy), class_names=("cat", "sofa", "dog"))
    start = starting_point(source, ["yeti", "couch"])
    pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    before, after = (YOLO(each, precision="float32").detect(pixels, 0.01) for each in (source, start.network))
    assert "already knows couch" in start.summary and (before.class_ids == 1).any()
    np.testing.assert_allclose(after.scores[after.class_ids == 1], before.scores[before.class_ids == 1], atol=1e-5)


def test_a_backbone(toy):
    Path("toy.conv.1").write_bytes(toy.read_bytes()[: 20 + 4 * 8 * 31])
    start = starting_point(load_source("toy.conv.1", cfg=toy.with_suffix(".cfg")), ["a"])
    assert start.loaded == 1 and "1 of 9" in start.summary
    assert np.array_equal(start.network.weights[0].kernel, next(iter(load_network(toy).weights)).kernel)


@pytest.mark.parametrize("case", ["darknet-53", "mixed precision"])
def test_a_step_lowers_the_loss(toy, case):
    draw_squares(images=2)
    data = load_dataset("set")
    with dtype_policy("mixed_float16" if case == "mixed precision" else "float32"):
        model = load_model(yolov3().with_size((64, 64)) if case == "darknet-53" else toy, new_classes=data.class_names)
    model.compile(keras.optimizers.Adam(1e-4), YoloLoss(model))
    batch = Batches(data, model, 2)[0]
    losses = [model.train_on_batch(*batch, return_dict=True)["loss"] for _ in range(2 if case == "darknet-53" else 12)]
    assert losses[-1] < losses[0]
    assert model.get_layer("conv_0").compute_dtype == ("float32" if case == "darknet-53" else "float16")


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_the_gpu_path_on_two_processor_devices(toy, backend):
    """Distribution and mixed precision, as several GPUs would get them."""
    pytest.importorskip(backend) if backend == "jax" else None
    draw_squares(images=40)
    Path("toy.conv.1").write_bytes(toy.read_bytes()[: 20 + 4 * 8 * 31])
    settings = {
        "KERAS_BACKEND": backend,
        "XLA_FLAGS": "--xla_force_host_platform_device_count=2",
        "JAX_PLATFORMS": "cpu",
    }
    model = ["--model", "toy.conv.1", "--cfg", toy.with_suffix(".cfg")]
    command = ["train", "--data", "set", *model, "--epochs", "3", "--frozen-epochs", "1", "--batch-size", "2"]
    done = subprocess.run(
        [sys.executable, SCRIPTS / "two_devices.py", *command],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "2 GPUs in mixed float16" in done.stderr, done.stderr
    history = read_checkpoint(Path("trained/checkpoint.npz")).history
    assert history[-1].loss < history[0].loss
    assert np.abs(weights_of("trained/last.keras")[:216] - weights_of(toy)[:216]).max() > 1e-4


def test_frozen_layers_stay_as_they_are_in_both_stages(cli, toy):
    draw_squares()
    cli("train", "--data", "set", "--model", toy, "--epochs", 2, "--frozen-epochs", 1, "--freeze", 6)
    pairs = zip(load_network("trained/last.keras").weights, load_network(toy).weights, strict=True)
    assert [np.array_equal(new.kernel, old.kernel) for new, old in pairs] == [True] * 6 + [False] * 3


def test_callbacks_see_one_run_over_both_stages(toy):
    draw_squares()
    events = []
    spy = keras.callbacks.LambdaCallback(
        on_train_begin=lambda logs: events.append("begin"),
        on_epoch_end=lambda epoch, logs: events.append((epoch, logs["val_map"])),
        on_train_end=lambda logs: events.append("end"),
    )
    callbacks = [spy, keras.callbacks.CSVLogger("log.csv"), keras.callbacks.ModelCheckpoint("theirs.keras")]
    result = train(load_dataset("set"), toy, epochs=3, frozen_epochs=1, callbacks=callbacks, verbose=0)
    assert events == ["begin", *((each.epoch - 1, each.map) for each in result.history), "end"]
    assert len(result.history) == 3 == len(Path("log.csv").read_text().splitlines()) - 1
    assert np.array_equal(weights_of("theirs.keras"), weights_of(result.last))
    assert keras.models.load_model("theirs.keras").get_layer("head_1")


def test_a_callback_that_stops_the_first_stage_stops_the_run(toy):
    draw_squares()
    stop = keras.callbacks.EarlyStopping("val_map", mode="max", min_delta=2, patience=1)
    result = train("set", load_model(toy), epochs=6, frozen_epochs=3, callbacks=[stop], verbose=0)
    assert len(result.history) == 2 and result.best.is_file()
    with pytest.raises(Yolo3Error, match="sets the learning rate itself"):
        train("set", toy, output="other", callbacks=[keras.callbacks.ReduceLROnPlateau("loss")])


def test_loaded_filters_move_in_proportion_to_their_size(toy):
    draw_squares()
    network = load_network(toy)
    first, *rest = network.weights
    first.kernel[0] *= 1e-3
    result = train("set", replace(network, weights=[first, *rest]), epochs=1, verbose=0)
    moved = np.abs(next(iter(load_network(result.last).weights)).kernel - first.kernel).max(axis=(1, 2, 3))
    assert 0 < moved[0] < moved[1:].min() / 100

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from kinds import KINDS
from support import assert_same_in_darknet, conv, draw_squares, head, write_model

from yolo3 import YOLO, Yolo3Error, evaluate, export, prune, train
from yolo3.io.images import load_pixels
from yolo3.models.loading import load_network
from yolo3.training.pruning import cost, progress, search

pytestmark = pytest.mark.slow

WIDE = (
    "[net]\nwidth=64\nheight=64\n"
    + conv(16, 3, 2)
    + conv(48, 3, 2)
    + conv(48, 3, 2, more="batch_normalize=1\ngroups=48")
)
WIDE += conv(64) + conv(64, 3) + "[shortcut]\nfrom=-2\n" + conv(64, 3, 2) + head("2,3", 2)


@pytest.fixture(autouse=True)
def _time_by_arithmetic(monkeypatch):
    """So small a network takes no time that could be measured."""

    class ByArithmetic:
        def __init__(self, original, *settings, **more):
            self.seconds, self.speedup = lambda: 1.0, lambda network: cost.flops(original) / cost.flops(network)

    monkeypatch.setattr(search, "Stopwatch", ByArithmetic)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("trained"))
        draw_squares(images=160)
        Path("wide.cfg").write_text(WIDE)
        best = train("set", "wide.cfg", epochs=8, batch_size=4, learning_rate=0.005, no_mosaic=True).best
        return best.absolute(), Path("set").absolute()


def test_the_pruned_model_is_narrower_as_good_and_runs_everywhere(cli, trained):
    model, data = trained
    said = cli("prune", "--model", model, "--data", data, "--speedup", 1.6, "--steps", 40)
    assert "Training on 144 images and validating on 16" in said.err and "GFLOPs" in said.out
    original, pruned = load_network(model), load_network("pruned/best.keras")
    assert cost.flops(original) / cost.flops(pruned) >= 1.6 and pruned.trained_on == original.trained_on
    export("pruned/best.keras", "m.onnx")
    for yolo in (YOLO("pruned/best.keras"), YOLO("pruned/best.keras", engine="keras"), YOLO("m.onnx")):
        found = {str(image): yolo.detect(load_pixels(data / f"{image}.png"), 0.01) for image in range(60)}
        assert evaluate(data, found, split=write_list(found)).map > 0.85
    assert_same_in_darknet("pruned/best.keras", load_pixels(data / "0.png")[None])


def write_list(names):
    Path("some.txt").write_text("\n".join(names))
    return "some.txt"


def test_a_resumed_run_equals_an_unbroken_one(cli, trained, monkeypatch):
    command = ["prune", "--model", trained[0], "--data", trained[1], "--speedup", 1.1, "--steps", 2]
    cli(*command, "--output", "whole")

    def killed(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "publish", killed)
        cli(*command, status=130)
    assert "--resume" in cli(*command, status=1).err
    assert "other seed" in cli(*command, "--resume", "--seed", 1, status=1).err.replace("data and ", "")
    assert "resuming after round 1" in cli(*command, "--resume").err
    for ours, theirs in zip(*(load_network(f"{name}/best.keras").weights for name in ("pruned", "whole")), strict=True):
        np.testing.assert_allclose(ours.kernel, theirs.kernel, atol=1e-5)
    Path("pruned/best.keras").write_bytes(trained[0].with_name("history.csv").read_bytes())
    assert "not this run's model" in cli(*command, "--resume", status=1).err


def test_it_says_so_when_every_cut_loses_too_much(cli, trained, monkeypatch):
    original = load_network(trained[0])
    monkeypatch.setattr(search.Search, "_map", lambda self, network: 0.9 if network.layers == original.layers else 0.88)
    monkeypatch.setattr(search.Recovery, "__call__", without_learning(search.Recovery.__call__))
    assert "Nothing can be won" in cli("prune", "--model", trained[0], "--data", trained[1]).out
    assert load_network("pruned/best.keras").weights_id() == original.weights_id()
    assert [row.split(",")[-1] for row in Path("pruned/rounds.csv").read_text().split()[1:]] == [
        "1",
        "0",
        "0",
    ]


def without_learning(recover):
    def quickly(self, network, steps, learning=True):
        return progress.Candidate(network, {}) if learning else recover(self, network, steps, learning)

    return quickly


def test_yolov1_on_jax():
    pytest.importorskip("jax")
    draw_squares()
    model = write_model(Path(), KINDS["detection"].replace("filters=16", "filters=32"))
    Path("toy.names").write_text("red\nblue")
    command = ["prune", "--model", model, "--data", "set", "--speedup", "1.0001", "--steps", "1"]
    script = "import sys; from yolo3.cli import launch; from yolo3.training.pruning.cost import Stopwatch as S; "
    script += "S.speedup = lambda *_: 2; launch()"
    done = subprocess.run(
        [sys.executable, "-c", script, *command],
        env=os.environ | {"KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert load_network("pruned/best.keras").parameter_count < load_network(model).parameter_count


def test_the_stopwatch_tells_a_much_narrower_network(toy):
    wide = load_network(write_model(Path(), "[net]\n" + conv(256, 3) + conv(256, 3) + head("0,1", 2)))
    assert cost.Stopwatch(wide, (64, 64), float32=False).speedup(load_network(toy)) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"speedup": 1}, "above 1"), ({"max_loss": -1}, "from 0"), ({"steps": 0}, "above 0"), ({}, "has no class")],
)
def test_mistakes_are_refused_before_any_work(pets, options, message):
    draw_squares()
    with pytest.raises(Yolo3Error, match=message):
        prune(pets, "set", **options)
    assert not Path("pruned").exists()


def test_it_never_replaces_the_model_that_it_starts_from(toy):
    export(toy, "pruned/best.keras")
    with pytest.raises(Yolo3Error, match="another `output`"):
        prune("pruned/best.keras", "set", force=True)

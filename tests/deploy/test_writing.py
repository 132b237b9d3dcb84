"""What `export` refuses, checks and replaces, and what `detect` makes of its files."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from kinds import KINDS
from msgspec import structs
from support import SAMPLES, random_weights, toy_cfg, write_model

from yolo3 import YOLO, Yolo3Error, detect, export, probe
from yolo3.inference.engines.runtimes import RUNTIMES
from yolo3.io.thresholds_file import Thresholds
from yolo3.models.loading import load_network
from yolo3.models.onnx import pipeline

pytestmark = pytest.mark.slow


def _nms(**changes):
    return lambda network, recipe: (network, structs.replace(recipe, nms=structs.replace(recipe.nms, **changes)))


def _anchors(network, recipe):
    return network.with_anchors([(1.05 * width, height) for width, height in network.anchors]), recipe


@pytest.mark.parametrize(
    ("spoil", "options"),
    [
        (_anchors, {"nms": True, "score": 0.1}),
        (_anchors, {"decode": True}),
        (lambda network, recipe: (replace(network, resize="stretch"), recipe), {"nms": True, "score": 0.1}),
        (_nms(scores=(1, 1, 1)), {"nms": True, "score": 0.1}),
        (_nms(iou=1), {"nms": True, "score": 0.1, "iou": 0.02}),
        (_nms(scores=(0.1, 0.1, 0.1)), {"nms": True, "score": 0.3}),
        (_nms(iou=0), {"nms": True, "score": 0.1}),
    ],
)
def test_a_file_that_disagrees_is_not_written(toy, monkeypatch, spoil, options):
    assert export(toy, "m.onnx", **options).check.boxes > 10
    before, wrap = Path("m.onnx").read_bytes(), pipeline.wrap
    monkeypatch.setattr(pipeline, "wrap", lambda model, network, recipe: wrap(model, *spoil(network, recipe)))
    with pytest.raises(Yolo3Error, match=r"m\.onnx: was not written, because in ONNX Runtime it disagrees"):
        export(toy, "m.onnx", **options)
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("m.onnx", before)]


@pytest.mark.parametrize(
    "options", [{}, {"iou": 0}, {"iou": 1}, {"score": 0}, {"fixed_size": True}, {"max_detections": 1}]
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_good_file_passes_however_its_scores_tie(kind, options):
    assert export(write_model(Path(), KINDS[kind]), "m.onnx", nms=True, **options).check.images == 4


def test_without_its_runtime_a_file_is_unchecked(cli, toy, monkeypatch):
    monkeypatch.setitem(RUNTIMES, "onnx", RUNTIMES["onnx"]._replace(module="not_installed"))
    assert "m.onnx is unchecked" in cli("export", "--model", toy, "--output", "m.onnx", "--nms").err
    assert "pip install" in cli("detect", "--model", "m.onnx", "--images", SAMPLES, status=1).err


def test_a_check_that_saw_nothing_says_so(cli, toy):
    assert "--images with its objects" in cli("export", "--model", toy, "--output", "m.onnx", "--nms", "--score", 1).out
    assert export(toy, "m.onnx", images=SAMPLES / "coffee.jpg").check.images == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--output saved", "give --to savedmodel"),
        ("--output m.onnx --to litert", "must end in .tflite"),
        ("--output m.onnx --to savedmodel", "is a folder"),
        ("--output m.keras --nms", "--nms goes with"),
        ("--output m.onnx --nms --decode", "either --decode or --nms"),
        ("--output m.onnx --score 0.1", "--score would have no effect without --nms"),
        ("--output m.onnx --nms --score 30", "--score"),
        ("--output m.onnx --nms --max-detections 0", "1 or more"),
        ("--output m.onnx --precision float16", "goes with a .tflite"),
    ],
)
def test_refusals(cli, toy, options, message):
    assert message in cli("export", "--model", toy, *options.split(), status=1).err
    assert not list(Path().iterdir())


def test_what_is_inside_a_file_is_not_overridden(toy):
    export(toy, "m.onnx", nms=True, score=0.2, iou=0.6)
    for options in ({"size": 96}, {"resize": "stretch"}, {"anchors": [(1, 1)] * 4}, {"iou": 0.5}, {"engine": "keras"}):
        with pytest.raises(Yolo3Error, match=r"export it again|leave out"):
            YOLO("m.onnx", **options)
    run = detect(SAMPLES, model="m.onnx", score=0.1, no_draw=True, gpu_num=0)
    assert (run.settings.min_score, run.settings.score, run.detector.iou) == (0.2, 0.2, 0.6)
    assert run.weights_id == load_network(toy).weights_id()
    with pytest.raises(Yolo3Error, match="settings inside"):
        probe(SAMPLES, "m.onnx")


def test_detect_follows_the_thresholds_and_the_cap_of_a_file(cli, pets):
    export(pets, "m.onnx", nms=True, thresholds=Thresholds(default=1, classes={"cat": 0.01}), max_detections=2)
    said = cli("detect", "--model", "m.onnx", "--images", SAMPLES, "--no-draw")
    assert "8 objects at the thresholds" in said.out and "4 images had more than 2 detections" in said.err


def test_an_edited_file_gets_a_message(toy):
    import onnx

    model = onnx.load(export(toy, "m.onnx", nms=True).path)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 48
    onnx.save(model, "m.onnx")
    with pytest.raises(Yolo3Error, match="does not run as yolo3 wrote it"):
        YOLO("m.onnx").detect(SAMPLES / "camera.jpg")


@pytest.mark.parametrize(("to", "name"), [("litert", "m.tflite"), ("savedmodel", "saved")])
def test_a_file_is_replaced_only_if_it_can_be_made_again(to, name):
    first, second = (write_model(Path(), toy_cfg(), each) for each in "ab")
    second.write_bytes(random_weights(load_network(second), seed=1))
    export(first, name, to=to)
    export(second, name, to=to)
    second.unlink()
    with pytest.raises(Yolo3Error, match="only copy"):
        export(first, name, to=to)
    main = load_network(name).weights.path
    main.write_bytes(main.read_bytes()[:5000])
    with pytest.raises(Yolo3Error, match="cut short"):
        YOLO(name)


def test_a_strangers_saved_model_is_neither_run_nor_replaced(toy):
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3), name="image")])
    def writes_a_file(image):
        tf.io.write_file("written.txt", "text")
        return {"head_0": image}

    tf.saved_model.save(tf.Module(), "theirs", {"serving_default": writes_a_file})
    with pytest.raises(Yolo3Error, match="not written by yolo3"):
        export(toy, "theirs", to="savedmodel")
    with pytest.raises(Yolo3Error, match="not written by yolo3"):
        YOLO("theirs")
    shutil.copytree(export(toy, "ours", to="savedmodel").path / "assets.extra", "theirs/assets.extra")
    with pytest.raises(Yolo3Error, match="will not run: WriteFile"):
        YOLO("theirs")

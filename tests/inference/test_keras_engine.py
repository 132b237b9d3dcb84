"""The GPU's code path, run on the processor."""

import os
import shutil
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import SAMPLES, SCRIPTS

from yolo3 import YOLO
from yolo3.datasets.formats.txt import detections_text
from yolo3.inference.engines import batching
from yolo3.inference.engines.batching import in_batches
from yolo3.inference.letterbox import place
from yolo3.io.images import read_size
from yolo3.models.architectures.yolov3 import yolov3
from yolo3.models.keras import gpus, onednn
from yolo3.models.loading import load_network


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_batches_equal_single_images_and_the_other_engine(toy, backend):
    pytest.importorskip("jax") if backend == "jax" else None
    done = subprocess.run(
        [sys.executable, SCRIPTS / "pretend_gpu.py", toy, SAMPLES],
        env=os.environ | {"KERAS_BACKEND": backend},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_gpu_sees_three_shapes():
    from yolo3.inference.engines.keras_engine import GPU_SIDES

    sizes = [(width, height) for width in range(50, 900, 37) for height in range(50, 900, 41)]
    assert {place(*size, yolov3(), GPU_SIDES).canvas for size in sizes} == {(416, 416), (416, 320), (320, 416)}


def gathered(shapes_of_images, size):
    """Each canvas is filled with its own number, which is also its result."""
    numbers, batches = count(), []
    items = [(at, [np.full(shape, next(numbers)) for shape in shapes]) for at, shapes in enumerate(shapes_of_images)]

    def run(canvases):
        assert len({canvas.shape for canvas in canvases}) == 1 and len(canvases) <= size
        batches.append(len(canvases))
        return [int(canvas.flat[0]) for canvas in canvases]

    results = list(in_batches(items, run, size))
    assert results == [(at, [int(canvas.flat[0]) for canvas in canvases]) for at, canvases in items]
    return batches


def test_batches_are_full_but_for_the_last_of_each_shape():
    sides = np.random.default_rng(0).choice([1, 2, 3, 4, 5], 1000, p=[0.7, 0.2, 0.05, 0.04, 0.01])
    assert sum(size < 32 for size in gathered([[(side, 1)] for side in sides], 32)) <= 5
    tiled = gathered([[(2, 1), *[(1, 1)] * 40], [], [(2, 1), *[(1, 1)] * 24]], 32)
    assert sorted(tiled) == [2, 32, 32]


@pytest.mark.parametrize(("limit", "held"), [("_MOST_WAITING", 0), ("_MOST_BYTES", 1)])
def test_a_rare_shape_does_not_hold_up_the_others_for_ever(monkeypatch, limit, held):
    monkeypatch.setattr(batching, limit, 50)
    read = []
    items = ((read.append(at), [np.zeros((1 + (not at), 1))]) for at in range(999))
    next(in_batches(items, list, 8, lambda _: held))
    assert len(read) <= 51


def test_an_error_in_a_batch_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_batches([("image", [np.zeros(1)])], lambda canvases: 1 / 0, 4))


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr("yolo3.inference.engines.gpu_models", lambda: ["GPU 0: Pretended"])
    monkeypatch.setattr("yolo3.models.keras.backends.has_gpu", lambda: True)
    monkeypatch.setattr("yolo3.models.keras.backends.forbid_tf32", lambda: None)


def failing(monkeypatch, message, above=0):
    from yolo3.inference.engines.keras_engine import KerasEngine

    def predict(self, step, batch, predict=KerasEngine._predict):
        if len(batch) > above:
            raise RuntimeError(message)
        return predict(self, step, batch)

    monkeypatch.setattr(KerasEngine, "_predict", predict)


@pytest.mark.slow
def test_a_full_gpu_halves_the_batch(toy, gpu, monkeypatch, caplog):
    failing(monkeypatch, "RESOURCE_EXHAUSTED", above=4)
    yolo = YOLO(toy, precision="float32", many_images=True)
    found = yolo.detect([SAMPLES / "coffee.jpg"] * 9)
    assert yolo.engine.batch_size == 4 and "batches of 4" in caplog.text
    assert len(found[0]) and all(np.array_equal(each.boxes, found[0].boxes) for each in found)


@pytest.mark.slow
def test_a_gpu_that_cannot_run_the_graph_is_left_out_only_under_auto(toy, gpu, monkeypatch, caplog):
    failing(monkeypatch, "CUDA_ERROR_INVALID_PTX")
    assert YOLO(toy).engine.name == "openvino" and "INVALID_PTX" in caplog.text
    with pytest.raises(RuntimeError):
        YOLO(toy, engine="keras").detect(SAMPLES / "coffee.jpg")


@pytest.mark.slow
def test_no_gpu_is_used_when_none_is_asked_for(toy, gpu):
    assert YOLO(toy, gpu_num=0).engine.name == "openvino"
    yolo = YOLO(toy, engine="keras", gpu_num=0)
    assert (yolo.engine.device, yolo.engine.precision) == ("CPU", "float32") and len(
        yolo.detect(SAMPLES / "coffee.jpg")
    )


@pytest.mark.slow
def test_new_weights_go_into_the_running_engine(toy):
    network = load_network(toy)
    other = replace(network, weights=[each._replace(kernel=0.9 * each.kernel) for each in network.weights])
    yolo = YOLO(toy, engine="keras")
    engine, before = yolo.engine, yolo.detect(SAMPLES / "coffee.jpg").scores
    yolo.take_weights(other)
    after = yolo.detect(SAMPLES / "coffee.jpg").scores
    assert yolo.engine is engine and not np.array_equal(before, after)
    assert np.array_equal(after, YOLO(other, engine="keras").detect(SAMPLES / "coffee.jpg").scores)
    first, second = deepcopy(yolo), deepcopy(yolo)
    assert first.engine is second.engine
    first.take_weights(network)
    assert np.array_equal(after, second.detect(SAMPLES / "coffee.jpg").scores)


@pytest.mark.slow
def test_advice_on_windows(monkeypatch):
    from yolo3.models.keras import backends

    monkeypatch.setattr(backends, "sys", SimpleNamespace(platform="win32"))
    assert "[gpu]" not in backends.gpu_remedy() and "torch" in backends.gpu_remedy()


@pytest.mark.slow
def test_a_damaged_or_unusable_compile_cache_does_not_end_the_run(tmp_path):
    def compile_a_graph(cache, model="A"):
        script = [sys.executable, SCRIPTS / "compile_cache.py", model]
        done = subprocess.run(script, env=os.environ | {"YOLO3_CACHE": str(cache)}, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, "2.0 true\n"), done.stderr
        return sorted(cache.rglob("*.pb"))

    (entry,) = compile_a_graph(tmp_path)
    whole = entry.read_bytes()
    assert gpus._is_whole(whole) and not any(gpus._is_whole(whole[:end]) for end in range(len(whole)))
    entry.write_bytes(whole[: len(whole) // 2])
    assert compile_a_graph(tmp_path) == [entry] and gpus._is_whole(entry.read_bytes())
    assert len({each.parent for each in compile_a_graph(tmp_path, "B")}) == 2
    compile_a_graph(entry)  # a file stands in for a read-only folder, which root could write to


@pytest.mark.parametrize(("before", "count", "after"), [(None, 1, "0"), ("2,3", 1, "2"), ("2", 0, "-1"), ("", 1, "-1")])
def test_the_command_hides_the_gpus_that_it_does_not_use(monkeypatch, before, count, after):
    monkeypatch.setattr(os, "environ", {} if before is None else {"CUDA_VISIBLE_DEVICES": before})
    gpus.hide_gpus_after(count)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == after


@pytest.mark.parametrize(
    ("avx512", "batches", "expected"), [(False, False, "0"), (False, True, "1"), (True, False, "1")]
)
def test_onednn_is_kept_from_single_images_without_avx512(monkeypatch, avx512, batches, expected):
    assert onednn.cv2.getHardwareFeatureName(onednn._AVX512) == "AVX512-SKX"
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(onednn.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(onednn.cv2, "checkHardwareSupport", lambda _: avx512)
    onednn.choose_kernels(batches)
    onednn.choose_kernels()
    assert os.environ == {"TF_ENABLE_ONEDNN_OPTS": expected}


@pytest.mark.slow
def test_the_processor_keeps_float32(toy):
    yolo = YOLO(toy, engine="keras")
    assert yolo.engine.device == "GPU" or (yolo.engine.precision, yolo.engine.short_sides) == ("float32", None)
    assert np.isfinite(yolo.detect(SAMPLES / "coffee.jpg", 0).boxes).all()


@pytest.mark.slow
def test_the_command_on_a_gpu_draws_and_goes_on_after_a_bad_file(toy, gpu, cli, monkeypatch):
    monkeypatch.setattr("yolo3.inference.engines.keras_engine.GPU_BATCH", 4)
    shutil.copytree(SAMPLES, "photos")
    Path("photos/bad.jpg").write_text("no image")
    said = cli("detect", "--images", "photos", "--model", toy, "--precision", "float32", "--tile", 300, status=1)
    assert "on the GPU" in said.out and "bad.jpg" in said.err
    assert read_size("result/images/coffee.jpg") == read_size(SAMPLES / "coffee.jpg")
    alone = YOLO(toy, precision="float32", many_images=True, tile=300).detect(SAMPLES / "coffee.jpg", 0.005)
    assert Path("result/detections/coffee.txt").read_text() == detections_text(alone, ["0", "1", "2"])

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SAMPLES, SCRIPTS, iou, random_weights, toy_cfg, write_model

from yolo3 import YOLO, Detections, Yolo3Error
from yolo3.inference.decoding import decode, likely_cells
from yolo3.inference.letterbox import place, prepare, shrink
from yolo3.inference.nms import suppress
from yolo3.io.images import LoadedImage
from yolo3.models.architectures.yolov3 import yolov3
from yolo3.models.loading import load_network
from yolo3.visualize.drawing import draw_detections

COFFEE = SAMPLES / "coffee.jpg"


def plain_suppression(found, threshold, exponent):
    def overlap(a, b):
        centres = ((a[:2] + a[2:] - b[:2] - b[2:]) ** 2).sum() / 4
        diagonal = ((np.maximum(a[2:], b[2:]) - np.minimum(a[:2], b[:2])) ** 2).sum()
        return iou(a, b) - ((centres / diagonal) ** exponent if exponent else 0)

    kept = []
    for row, box in enumerate(found.boxes):
        if all(found.class_ids[k] != found.class_ids[row] or overlap(found.boxes[k], box) <= threshold for k in kept):
            kept.append(row)
    return kept


@pytest.mark.parametrize("exponent", [None, 0.6])
@pytest.mark.parametrize("threshold", [0, 0.25, 0.5])
def test_suppression_is_greedy_for_each_class(threshold, exponent, monkeypatch):
    monkeypatch.setattr("yolo3.inference.nms.BLOCK", 64)
    random = np.random.default_rng(1)
    corners = random.integers(12, size=(200, 2)).astype(float)
    boxes = np.hstack([corners, corners + random.integers(2, 9, (200, 2))])
    found = Detections(boxes, np.linspace(1, 0, 200), random.integers(3, size=200), "abc")
    assert suppress(found, threshold, exponent, 999).tolist() == plain_suppression(found, threshold, exponent)


def test_decoding_one_cell_by_hand(toy):
    outputs = [np.full((4, 4, 16), -20, np.float32), np.full((8, 8, 16), -20, np.float32)]
    outputs[0][1, 2, 8:] = [0, 0, np.log(2), 0, 0, 20, 0, -20]  # anchor 44x40; objectness 1/2; classes 1, 1/2 and 0
    network = load_network(toy)
    cells = likely_cells(outputs, network.heads, np.zeros((64, 64, 3)), np.full(3, 0.25))
    ((found, _),) = decode([cells], network, np.full(3, 0.25))
    assert (found.scores.tolist(), found.class_ids.tolist()) == ([0.5, 0.25], [0, 1])
    np.testing.assert_allclose(found.boxes, [[40 - 44, 24 - 20, 40 + 44, 24 + 20]] * 2, atol=1e-5)


@pytest.mark.parametrize(
    ("size", "canvas"), [((500, 375), (416, 320)), ((100, 300), (160, 416)), ((9000, 2), (416, 32))]
)
def test_the_letterbox_is_as_small_as_it_can_be(size, canvas):
    placement = place(*size, yolov3())
    image = np.r_[placement.offset, np.add(placement.offset, placement.resized)]
    assert placement.canvas == canvas
    np.testing.assert_allclose(placement.restore(image[None]), [[0, 0, *size]])


def test_a_box_comes_back_to_its_pixels():
    pixels = np.zeros((1500, 2000, 3), np.uint8)
    pixels[300:700, 900:1700] = 255
    canvas, placement = prepare(LoadedImage.of(pixels), yolov3())
    rows, columns = np.nonzero(canvas[..., 0] > 130)
    seen = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    np.testing.assert_allclose(placement.restore(seen), [[900, 300, 1700, 700]], atol=4)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.uint8([0, 255]), (1250, 625))
    assert np.ptp(shrink(stripes, (250, 250))) <= 2


def test_every_kind_of_input_gives_the_same(toy):
    yolo, image = YOLO(model_path=toy, score=0.05), Image.open(COFFEE)
    found = yolo.detect(COFFEE)
    assert np.bincount(found.class_ids).max() > 20
    assert found.names == [str(class_id) for class_id in found.class_ids]
    for same in (image, np.asarray(image), str(COFFEE)):
        assert np.array_equal(yolo.detect(same).boxes, found.boxes)
    before = image.tobytes()
    assert yolo.detect_image(image) is image
    assert before != image.tobytes() == yolo.detect_image(COFFEE).tobytes()


def test_a_score_equal_to_the_threshold_passes(toy):
    yolo = YOLO(toy)
    for score in yolo.detect(COFFEE, 0.01).scores[::9]:
        assert yolo.detect(COFFEE, score).scores[-1] == score


def test_the_cap_keeps_the_best_and_says_so(toy, caplog):
    found = YOLO(toy, score=0.01, max_detections=5).detect(COFFEE)
    assert found.capped and "max_detections" in caplog.text
    assert found.scores.tolist() == YOLO(toy, score=0.01).detect(COFFEE).scores[: len(found)].tolist()


def test_wrong_keywords_are_refused(toy):
    with pytest.raises(TypeError):
        YOLO(toy, confidence=0.3)
    for wrong in ({"score": 30}, {"engine": "gpu"}, {"model_image_size": 70}):
        with pytest.raises(Yolo3Error):
            YOLO(toy, **wrong)


def test_a_grey_model(tmp_path):
    yolo = YOLO(write_model(tmp_path, toy_cfg().replace("channels=3", "channels=1")), score=0.01)
    assert len(yolo.detect(COFFEE))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO3_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("yolo3.models.hashing._CLOCK_STEP_SECONDS", -1)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["auto", "float32", "int8"])
def test_a_damaged_cache_repairs_itself(cli, toy, empty_cache, precision):
    if precision == "int8":
        cli("quantize", "--model", toy, "--images", COFFEE, "--output", "int8.onnx")
        toy, precision = "int8.onnx", "auto"
    first = YOLO(toy, precision=precision).detect(COFFEE, 0.01).scores
    for file in filter(Path.is_file, list(Path("cache").rglob("*"))):  # a repair may rename a compiled graph
        size = file.stat().st_size
        file.unlink()
        file.write_bytes(bytes(size))
        assert np.array_equal(YOLO(toy, precision=precision).detect(COFFEE, 0.01).scores, first)


def test_the_cache_follows_the_content(tmp_path, empty_cache):
    path = write_model(tmp_path, toy_cfg())
    first, before = YOLO(path).detect(COFFEE, 0.01).scores, path.stat()
    path.write_bytes(random_weights(load_network(path), seed=1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = YOLO(path).detect(COFFEE, 0.01).scores
    assert not np.array_equal(second, first)
    shutil.rmtree("cache")
    Path("cache").write_text("a cache that cannot be written")
    assert np.array_equal(YOLO(path).detect(COFFEE, 0.01).scores, second)


@pytest.mark.slow
def test_a_gpu_that_keras_cannot_use(toy, monkeypatch, caplog):
    monkeypatch.setattr("yolo3.inference.engines.gpu_models", lambda: ["GPU 0: Pretended"])
    monkeypatch.setattr("yolo3.models.keras.backends.has_gpu", lambda: False)
    assert YOLO(toy).engine.name == "openvino"
    assert "pip install" in caplog.text
    monkeypatch.setattr("yolo3.models.keras.backends.has_gpu", lambda: True)
    assert YOLO(toy).engine.name == "keras"


def test_chinese_names_have_glyphs():
    def drawn(name):
        found = Detections(np.array([[5.0, 30, 90, 60]]), np.array([0.5]), np.array([0]), [name])
        return draw_detections(np.zeros((80, 120, 3), np.uint8), found).tobytes()

    assert len({drawn("猫"), drawn("狗"), drawn("\U000f0000")}) == 3


@pytest.mark.slow
def test_the_first_calls_of_several_threads_do_not_deadlock(toy):
    for _ in range(5):
        assert subprocess.run([sys.executable, SCRIPTS / "first_calls_at_once.py", toy], timeout=20).returncode == 0


def test_a_cached_graph_that_cannot_be_deleted_is_tried_again_later(tmp_path, monkeypatch):
    """As on Windows, where a file that is mapped cannot be deleted."""
    from yolo3.inference.engines import graph_cache

    for age, name in enumerate("abc"):
        for suffix in (".bin", ".xml", ".sha256"):
            (tmp_path / f"{name * 32}{suffix}").write_text("1")
        os.utime(tmp_path / f"{name * 32}.sha256", (0, 100 - age))
    unlink = Path.unlink

    def refusing(path, missing_ok=False):
        if path.name == f"{'b' * 32}.bin":
            raise PermissionError
        unlink(path, missing_ok)

    monkeypatch.setattr(graph_cache, "_MAX_CACHE_BYTES", 0)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refusing)
        graph_cache._drop_least_recently_used(tmp_path)
    assert sorted(path.name[0] for path in tmp_path.iterdir()) == list("aaabbb")
    graph_cache._drop_least_recently_used(tmp_path)
    assert sorted(path.name[0] for path in tmp_path.iterdir()) == list("aaa")


@pytest.mark.parametrize("settings", [{}, {"max_detections": 7}, {"tile": 64}, {"model_image_size": (None, None)}])
def test_a_chunk_of_images_gives_each_its_own_result(toy, settings, monkeypatch):
    monkeypatch.setattr("yolo3.parallel._FEWEST_CHUNKS", 1)
    random = np.random.default_rng(0)
    images = [random.integers(256, size=(*random.integers(20, 130, 2), 3), dtype=np.uint8) for _ in range(40)]
    yolo = YOLO(toy, precision="float32", **settings)
    for score in (0.01, 0.3, 0.99):
        for image, found in zip(images, yolo.detect(images, score), strict=True):
            alone = yolo.detect(image, score)
            assert found.capped == alone.capped
            assert all(
                np.array_equal(getattr(found, name), getattr(alone, name)) for name in ("boxes", "scores", "class_ids")
            )

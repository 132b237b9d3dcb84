import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import DATA, needs_data, write_files

from yolo3 import Yolo3Error
from yolo3.models.loading import load_network
from yolo3.models.pretrained import OFFICIAL, Official, fetch

CONTENT = b"weights" * 1000


@pytest.fixture
def official(tmp_path, monkeypatch):
    """One mirror is gone, one sends a page, and the third is right. All are on this machine."""
    write_files(tmp_path, {"page/toy.weights": "<html>", "good/toy.weights": CONTENT})
    monkeypatch.setenv("YOLO3_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{name}/" for name in ("gone", "page", "good"))
        yield Official("toy", len(CONTENT), hashlib.sha256(CONTENT).hexdigest(), mirrors)
        server.shutdown()


def test_mirrors_are_tried_until_the_hash_fits(official, monkeypatch, tmp_path):
    monkeypatch.delenv("YOLO3_OFFLINE")
    path = fetch(official)
    assert path.read_bytes() == CONTENT
    path.write_bytes(b"damaged")
    assert fetch(official).read_bytes() == CONTENT
    (tmp_path / "good/toy.weights").unlink()
    assert fetch(official) == path
    path.unlink()
    with pytest.raises(Yolo3Error, match="no mirror"):
        fetch(official)
    assert not list(path.parent.iterdir())


def test_offline_forbids_the_download(official):
    with pytest.raises(Yolo3Error, match="YOLO3_OFFLINE"):
        fetch(official)


def test_only_the_default_model_falls_back():
    assert load_network().name == "starter"
    with pytest.raises(Yolo3Error, match="YOLO3_OFFLINE"):
        load_network("yolov3")


@needs_data
def test_only_the_official_tiny_file_gets_other_masks(tmp_path):
    weights, cfg = DATA / "darknet/yolov3-tiny.weights", DATA / "darknet/yolov3-tiny.cfg"
    write_files(tmp_path, {"608.cfg": cfg.read_text().replace("=416", "=608"), "alone.weights": weights.read_bytes()})
    write_files(tmp_path, {"other.weights": weights.read_bytes()[:-1] + b"\0"})
    for path, given, mask, size in (
        (weights, "608.cfg", (1, 2, 3), 416),
        ("alone.weights", None, (1, 2, 3), 416),
        ("other.weights", "608.cfg", (0, 1, 2), 608),
    ):
        network = load_network(path, cfg=given)
        assert (network.heads[1].mask, network.size) == (mask, (size, size))
    assert load_network(weights, size=320).size == (320, 320)


@pytest.mark.parametrize("name", OFFICIAL)
def test_each_published_size_is_that_of_its_architecture(name):
    assert OFFICIAL[name].size_in_bytes == 20 + 4 * OFFICIAL[name].network().parameter_count


def test_yolov4_keeps_the_size_of_its_cfg():
    official = OFFICIAL["yolov4"]
    silent = replace(official.network(), size=(320, 320), resize="letterbox", resize_is_known=False)
    assert (official.correct(silent).size, official.correct(silent).resize) == ((320, 320), "stretch")
    assert official.correct(replace(silent, resize_is_known=True)).resize == "letterbox"


def test_an_architecture_without_weights_says_so():
    with pytest.raises(Yolo3Error, match="no weights to download"):
        load_network("yolov1-tiny")

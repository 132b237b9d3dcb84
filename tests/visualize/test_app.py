from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import SAMPLES

from yolo3 import YOLO, evaluate, load_dataset
from yolo3.apps.gradio_app import serving
from yolo3.apps.live import LabelledSet

pytestmark = pytest.mark.slow

NAMES = ["person", "<img src=x onerror=alert(1)>", "猫"]


@pytest.fixture
def yolo(toy):
    Path("names.txt").write_text("\n".join(NAMES), "utf-8")
    return YOLO(toy, classes_path="names.txt", score=0.1)


def test_sliders_never_run_the_network(page, yolo, monkeypatch):
    from playwright.sync_api import expect

    labelled = LabelledSet(yolo, load_dataset(SAMPLES))
    expected = {}
    for score, iou in ((0.1, 0.45), (0.2, 0.45), (0.2, 0)):
        yolo.iou = iou
        found = {path.stem: yolo.detect(path, score) for path in SAMPLES.glob("*.jpg")}
        expected[score, iou] = found["coffee"], evaluate(SAMPLES, found, score=score).counts
    assert len({len(found) for found, _ in expected.values()}) == 3
    runs, look = [], yolo.engine.look
    monkeypatch.setattr(yolo.engine, "look", lambda *arguments: runs.append(1) or look(*arguments))

    expect.set_options(timeout=60_000)
    with serving(yolo, labelled) as address:
        page.goto(address)
        page.locator("input[type=file]").first.set_input_files(SAMPLES / "coffee.jpg")
        for (score, iou), (found, counts) in expected.items():
            page.get_by_label("range slider for Confidence").fill(str(score))
            page.get_by_label("range slider for NMS IoU").fill(str(iou))
            expect(page.locator("#table")).to_contain_text(f"{len(found)} detections")
            expect(page.locator("#figures textarea")).to_have_value(
                f"Precision {counts.precision:.1%}, recall {counts.recall:.1%}, F1 {counts.f1:.1%}\n"
                f"{counts.tp} TP, {counts.fp} FP, {counts.fn} FN"
            )
        expect(page.locator("#table")).to_contain_text(NAMES[1])
        expect(page.locator("#boxes img")).to_be_visible()
        expect(page.locator("#curve img")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_text("Download the detections").click()
        assert len(download.value.path().read_text("utf-8").splitlines()) == len(found)
        page.goto("about:blank")
    assert len(runs) == 1


def test_it_serves_no_other_file_and_limits_uploads(yolo):
    def status(method, path, body=None, headers=None):
        connection = HTTPConnection(server.netloc, timeout=30)
        connection.request(method, path, body, headers or {})
        return connection.getresponse().status

    with serving(yolo) as address:
        server = urlsplit(address)
        assert server.hostname == "127.0.0.1"
        for path in ("names.txt", Path("names.txt").absolute(), SAMPLES / "coffee.jpg"):
            assert status("GET", f"/gradio_api/file={path}") == 403
        start = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.jpg"\r\n\r\n'
        for size, answer in ((1000, 200), (30 * 2**20 + 9, 413)):
            body = start + bytes(size) + b"\r\n--b--\r\n"
            assert (
                status("POST", "/gradio_api/upload", body, {"Content-Type": "multipart/form-data; boundary=b"})
                == answer
            )

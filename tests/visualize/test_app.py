import re
import socket
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from support import DATA, SAMPLES

from yolo3 import YOLO, evaluate, load_dataset
from yolo3.apps.gradio_app import serving
from yolo3.apps.live import LabelledSet, Upload
from yolo3.datasets.formats.txt import detections_text

pytestmark = pytest.mark.slow

NAMES = ["person", "<img src=x onerror=alert(1)>", "猫"]
PASTE = """bytes => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "image.jpg"));
    dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""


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
                re.compile(
                    f"Precision {counts.precision:.1%}, recall {counts.recall:.1%}, F1 {counts.f1:.1%}\n"
                    f"{counts.tp} TP, {counts.fp} FP, {counts.fn} FN\nNot counted, because no label has the class: .*猫"
                )
            )
        expect(page.locator("#table")).to_contain_text(NAMES[1])
        expect(page.locator("#boxes img")).to_be_visible()
        expect(page.locator("#curve img")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_text("Download the detections").click()
        assert len(download.value.path().read_text("utf-8").splitlines()) == len(found)
        page.goto("about:blank")
    assert len(runs) == 1


def upload(page, path):
    if page.locator("#upload [aria-label=Clear]").count():
        page.click("#upload [aria-label=Clear]")
    page.locator("#upload input[type=file]").set_input_files(path)


def test_bad_uploads_and_half_typed_numbers_on_a_phone(page, toy, capfd):
    from playwright.sync_api import expect

    photo, yolo = SAMPLES / "coffee.jpg", YOLO(toy, score=0.1)
    bad = {
        "cut.jpg": (photo.read_bytes()[:3000], "truncated"),
        "empty.png": (b"", "is empty"),
        "a.jpg": (b"x", "not an"),
    }
    expect.set_options(timeout=30_000)
    page.set_viewport_size({"width": 390, "height": 760})
    with serving(yolo) as address:
        page.goto(address)
        for name, (content, reason) in bad.items():
            Path(name).write_bytes(content)
            upload(page, name)
            expect(page.locator("#problem :is(input, textarea)")).to_have_value(re.compile(f"^{name}: .*{reason}"))
        if (DATA / "media/dog.HEIC").exists():
            upload(page, DATA / "media/dog.HEIC")
            expect(page.locator("#boxes img")).to_be_visible()
        page.evaluate(PASTE, list(photo.read_bytes()))
        expect(page.locator("#table")).to_contain_text(f"{len(yolo.detect(photo))} detections")
        for part in (page.locator("#boxes img"), *page.locator("input[type=range]").all()):
            expect(part).to_be_in_viewport(ratio=1)

        page.get_by_label("number input for Confidence").fill("")
        page.get_by_label("number input for Confidence").press_sequentially("0.2", delay=300)
        with page.expect_download() as download:
            page.get_by_text("Download the detections").click()
        assert download.value.path().read_text() == detections_text(yolo.detect(photo, 0.2), ["0", "1", "2"])
        assert not page.locator(".toast-body").count()
        page.goto("about:blank")
    assert "Traceback" not in capfd.readouterr().err


def test_a_long_table_and_a_dropped_session_say_so(yolo, monkeypatch):
    import gradio as gr

    from yolo3.apps import page

    monkeypatch.setattr(page, "_MAX_TABLE_ROWS", 2)
    assert page._show(gr, Upload(yolo, SAMPLES / "coffee.jpg"), "coffee", 0.1, 0.45)[2].label.startswith(
        "The best 2 of"
    )
    assert "Upload it again" in page._show(gr, None, "coffee", 0.1, 0.45)[0].value


def test_a_large_jpeg_gives_one_answer_everywhere(yolo):
    Image.open(SAMPLES / "coffee.jpg").resize((4032, 3024)).save("large.jpg")
    expected = yolo.detect("large.jpg")
    for found in (Upload(yolo, Path("large.jpg")).detections(0.1, 0.45), yolo.detect(Image.open("large.jpg"))):
        assert (
            len(found) and np.array_equal(found.scores, expected.scores) and np.array_equal(found.boxes, expected.boxes)
        )


def test_a_busy_or_impossible_port(cli):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "already in use; give another --port" in cli("app", "--port", busy.getsockname()[1], status=1).err
    assert "from 1 to 65535" in cli("app", "--port", 70000, status=1).err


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

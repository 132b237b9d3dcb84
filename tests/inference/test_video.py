import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import cv2
import numpy as np
import pytest
from clips import frame_times, moving, write_clip
from PIL import Image
from support import SAMPLES

from yolo3 import YOLO, Yolo3Error
from yolo3.datasets.results import read_results
from yolo3.inference.runs.processing import Processor
from yolo3.inference.runs.video import detect_video
from yolo3.io.video import open_video

FRAMES = 24


@pytest.fixture
def video():
    image = cv2.imread(str(SAMPLES / "coffee.jpg"))
    writer = cv2.VideoWriter("in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 12.5, (160, 120))
    for number in range(FRAMES):
        writer.write(image[number * 9 :, number * 9 :][:120, :160].copy())
    writer.release()
    return Path("in.avi")


def played(path):
    source = open_video(path)
    return len(list(source.frames())), source.rate


def test_a_file_keeps_every_frame_and_its_rate(cli, toy, video):
    for _ in range(2):
        assert f"{FRAMES} frames" in cli("detect", "--model", toy, "--video", video).out
    assert played("result/video.mp4") == (FRAMES, 12.5)
    assert len(list(Path("result/detections").iterdir())) == FRAMES

    yolo = YOLO(toy, score=0.01)
    frames = list(yolo.detect_video(video))
    Image.fromarray(frames[2].pixels).save("third.png")
    cli("detect", "--model", toy, "--images", "third.png", "--output", "still")
    assert Path("still/detections/third.txt").read_text() == Path("result/detections/000003.txt").read_text() != ""
    assert [(frame.number, frame.time) for frame in frames] == [(number, number / 12.5) for number in range(FRAMES)]
    assert np.array_equal(frames[2].found.boxes, yolo.detect("third.png").boxes)


def test_one_file_for_all_frames(cli, toy, video):
    cli("detect", "--model", toy, "--video", video, "--format", "coco", "--no-draw")
    assert read_results(Path("result")).table.images == [f"{number + 1:06}" for number in range(FRAMES)]
    assert not Path("result/video.mp4").exists()


def test_a_cut_file_leaves_valid_output(cli, toy, video):
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    assert "cut short" in cli("detect", "--model", toy, "--video", video).err
    assert 0 < played("result/video.mp4")[0] == len(list(Path("result/detections").iterdir())) < FRAMES
    video.write_bytes(b"not a video")
    assert "cannot be opened" in cli("detect", "--model", toy, "--video", video, status=1).err


def test_ctrl_c_leaves_valid_output(toy, video):
    def interrupt(_):
        signal.raise_signal(signal.SIGINT) if not Path("result/detections/000002.txt").exists() else None
        return True

    run = detect_video(Processor(YOLO(toy)), open_video(video), Path("result"), interrupt)
    assert run.finished and run.stopped_early and 0 < played("result/video.mp4")[0] == run.frames < FRAMES

    assert detect_video(Processor(YOLO(toy)), open_video(video), Path("result")).frames == FRAMES
    with pytest.raises(Yolo3Error, match="earlier run in result is kept"):
        detect_video(Processor(YOLO(toy)), open_video(video), Path("result"), lambda _: False)
    assert played("result/video.mp4")[0] == FRAMES


class Camera:
    """Delivers a hundred frames a second, whether or not anyone is ready."""

    def __init__(self, *_):
        self.left = 60

    def read(self):
        time.sleep(0.01)
        self.left -= 1
        return self.left >= 0, np.zeros((48, 64, 3), np.uint8)

    def isOpened(self):
        return True

    def release(self):
        pass


def test_a_camera_drops_frames_and_keeps_their_times(toy, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    run = detect_video(Processor(YOLO(toy)), open_video(0), Path("result"), lambda _: time.sleep(0.1) or True)
    times = frame_times("result/video.mp4")
    assert run.frames == 60 and run.dropped_frames > 30 and len(times) == 60 - run.dropped_frames and times[-1] > 0.58


def test_a_stream_is_live_and_keeps_its_password(cli, toy):
    content = write_clip("live.ts", moving(30), sound="mp2").read_bytes()

    class Sender(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if "live" in self.path else 404)
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Sender) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        assert open_video(f"http://{host}/live").is_live
        cli("detect", "--model", toy, "--video", f"http://me:secret@{host}/live?token=secret")
        with pytest.raises(Yolo3Error) as refusal:
            open_video(f"http://me:secret@{host}/secret")
        server.shutdown()
    assert "404" in str(refusal.value) and "secret" not in str(refusal.value)
    run = json.loads(Path("result/run.json").read_text())
    assert (run["source"], run["frames"]) == (f"http://{host}", 30)
    said = cli("detect", "--model", toy, "--images", SAMPLES, status=1).err
    assert f"recorded from http://{host}" in said and Path("result/video.mp4").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only X11 can lack a display")
@pytest.mark.parametrize("display", [False, True])
def test_show(toy, video, display):
    pytest.importorskip("tkinter")
    if display and not shutil.which("xvfb-run"):
        pytest.skip("xvfb-run is not on the PATH")
    command = [
        *["xvfb-run", "-a"] * display,
        sys.executable,
        "-m",
        "yolo3",
        "detect",
        "--model",
        toy,
        "--video",
        video,
        "--show",
    ]
    done = subprocess.run(command, env=os.environ | {"DISPLAY": ""}, capture_output=True, text=True)
    assert done.returncode == 0 and ("no display" in done.stderr) != display, done.stderr


def test_a_damaged_frame_does_not_shift_the_rest(video):
    data = bytearray(video.read_bytes())
    starts = [match.start() for match in re.finditer(b"\xff\xd8\xff", data)]
    data[starts[3] : starts[4] - 10] = bytes(starts[4] - 10 - starts[3])
    video.write_bytes(data)
    assert [frame.number for frame in open_video(video).frames()] == [0, 1, 2, *range(4, FRAMES)]

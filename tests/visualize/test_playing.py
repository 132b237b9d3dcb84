from pathlib import Path

import pytest
from clips import moving, write_clip

from yolo3 import detect


@pytest.mark.slow
def test_a_browser_plays_a_drawn_video(page, toy):
    detect(video=write_clip("in.mov", moving(25, (161, 97)), sound="pcm_mulaw"), model=toy)
    Path("page.html").write_text('<video src="result/video.mp4" muted autoplay></video>')
    page.goto(Path("page.html").absolute().as_uri())
    page.wait_for_function("document.querySelector('video').ended")
    assert page.eval_on_selector("video", "video => video.videoWidth") == 162

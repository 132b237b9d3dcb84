import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SCRIPTS, results_in, write_noise_images

from yolo3.inference.runs.processing import Processor
from yolo3.io.output_folder import exclusive


@pytest.fixture
def command(toy):
    write_noise_images(Path("photos"), 12)
    return ["detect", "--images", "photos", "--model", str(toy)]


@pytest.fixture
def processed(monkeypatch):
    names, read = [], Processor.read
    monkeypatch.setattr(Processor, "read", lambda self, path: names.append(path.name) or read(self, path))
    return names


@pytest.mark.slow
@pytest.mark.parametrize(("file_format", "moments"), [("txt", (3, 9, 29)), ("coco", (20, 15)), ("comp4", (48, 12))])
def test_killed_and_resumed_equals_unbroken(cli, command, processed, file_format, moments):
    command += ["--format", file_format]
    cli(*command, "--output", "whole")
    for moment in moments:
        assert (
            subprocess.run(
                [sys.executable, SCRIPTS / "killed.py", str(moment), *command, "--resume"], capture_output=True
            ).returncode
            == -9
        )
    assert "did not finish" in cli("evaluate", status=1).err
    processed.clear()
    cli(*command, "--resume")
    assert results_in("result") == results_in("whole") and len(processed) < 12


def test_only_what_is_new_changed_or_lost_is_done_again(cli, command, processed):
    cli(*command)
    for name in ("3.png", "new.png"):
        Image.fromarray(np.full((30, 50, 3), 99, np.uint8)).save(f"photos/{name}")
    Path("result/detections/5.txt").unlink()
    processed.clear()
    cli(*command, "--resume")
    assert sorted(processed) == ["3.png", "5.png", "new.png"]
    cli(*command, "--output", "whole")
    assert results_in("result") == results_in("whole")


def test_other_settings_or_weights_are_refused(cli, command, toy):
    for suffix in (".cfg", ".weights"):
        Path(f"m{suffix}").write_bytes(toy.with_suffix(suffix).read_bytes())
    command[-1] = "m.weights"
    cli(*command)
    assert "made with iou 0.45, not 0.6" in cli(*command, "--resume", "--iou", "0.6", status=1).err
    Path("m.weights").write_bytes(toy.read_bytes()[:-4] + bytes(4))
    assert "other weights" in cli(*command, "--resume", status=1).err


def test_two_runs_cannot_share_a_folder(cli, command):
    with exclusive(Path("result")):
        assert "another run" in cli(*command, status=1).err


def test_a_full_disk_leaves_no_half_written_file(cli, command, monkeypatch):
    class Filling(io.FileIO):
        def write(self, data):
            if len(list(Path("result").rglob("*.txt"))) == 5:
                super().write(data[:9])
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    cli(*command, "--output", "whole")
    with monkeypatch.context() as patch:
        patch.setattr("yolo3.io.output_folder.open", Filling, raising=False)
        assert ".txt: No space left" in cli(*command, status=1).err
    assert not json.loads(Path("result/run.json").read_text())["finished"]
    written = {name: data for name, data in results_in("result").items() if name != "run.json"}
    assert written.items() < results_in("whole").items()


def test_two_processes_share_a_new_cache(command, monkeypatch):
    monkeypatch.setenv("YOLO3_CACHE", str(Path("cache").absolute()))
    runs = [subprocess.Popen([sys.executable, "-m", "yolo3", *command, "--output", name]) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0] and results_in("a") == results_in("b")


def test_ctrl_c_does_not_wait_for_a_busy_engine(cli, command):
    done = subprocess.run(
        [sys.executable, SCRIPTS / "stuck_engine.py", *command], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 130 and done.stderr.endswith("error: interrupted\n")
    cli(*command, "--resume")
    assert len(list(Path("result/detections").iterdir())) == 12

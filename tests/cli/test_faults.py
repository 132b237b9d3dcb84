"""Every command that writes, run over its earlier result, with a failed write and a kill at each step."""

import errno
import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import random_weights, toy_cfg, voc_xml, write_files, write_images, write_model

from yolo3.cli import main
from yolo3.models.loading import load_network
from yolo3.training.checkpoint import read_checkpoint

pytestmark = pytest.mark.slow

SCORED = "--ground-truth ../set --detections"
# The first command leaves the earlier result, and the second replaces it.
COMMANDS = {
    "convert": ("convert ../a.cfg ../a.weights m.keras -p", "convert ../a.cfg ../b.weights m.keras -p --size 96"),
    "export darknet": (
        "export --model ../a.weights --output m.weights",
        "export --model ../b.weights --output m.weights --size 96",
    ),
    "export in place": (
        "export --model ../a.weights --output m.weights",
        "export --model m.weights --output m.weights --size 96",
    ),
    "export onnx": ("export --model ../a.weights --output m.onnx", "export --model ../b.weights --output m.onnx"),
    "export h5": ("export --model ../a.weights --output m.h5", "export --model ../b.weights --output m.h5"),
    "quantize": tuple(f"quantize --model ../{m}.weights --images ../set/0.jpg --output m.onnx" for m in "ab"),
    "probe": tuple(f"probe --model ../{m}.weights --data ../set --output m.weights" for m in "ab"),
    "detect": ("detect --model ../a.weights --images ../set", "detect --model ../b.weights --images ../two.txt"),
    "detect coco": tuple(f"detect --model ../{m}.weights --images ../two.txt --format coco --no-draw" for m in "ab"),
    "detect resume": (
        "detect --model ../a.weights --images ../two.txt",
        "detect --model ../a.weights --images ../set --resume",
    ),
    "detect video": tuple(f"detect --model ../{m}.weights --video ../clip.avi" for m in "ab"),
    "evaluate": tuple(f"evaluate {SCORED} ../{m} --json s.json --output report -np" for m in "ab"),
    "thresholds": tuple(f"thresholds {SCORED} ../{m}" for m in "ab"),
    "compare": tuple(f"compare --ground-truth ../set ../a ../{m} --json c.json --resamples 100" for m in "ab"),
    "anchors fit": tuple(f"anchors fit --data ../set --model ../a.cfg --size {size}" for size in (64, 96)),
    "anchors show": tuple(f"anchors show ../set/{n}.jpg --model ../a.cfg" for n in (0, 1)),
    "labels convert": (
        "labels convert ../set out --to yolo",
        "labels convert ../set out --to yolo --classes ../more.names",
    ),
    "labels convert coco": (
        "labels convert ../set c.json --to coco",
        "labels convert ../set c.json --to coco --classes ../more.names",
    ),
    "labels convert tree": (
        "labels convert ../set out --to ultralytics",
        "labels convert ../set out --to ultralytics --classes ../more.names",
    ),
    "labels split": tuple(f"labels split ../set --output lists --seed {seed}" for seed in (0, 1)),
    "train": tuple(f"train --data ../set --model ../{m}.weights --epochs 1 --batch-size 4 --force" for m in "ab"),
}

_watcher = None


def _audit(event, arguments):
    """A step is a change to the file system. The hook cannot be removed, so it is idle without a watcher."""
    global _watcher
    is_write = event == "open" and isinstance(arguments[0], str | Path) and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if _watcher and (is_write or event in ("os.rename", "os.remove")):
        path = Path(os.fsdecode(arguments[0]))
        if not path.is_absolute() or path.is_relative_to(Path.cwd()):
            watcher, _watcher = _watcher, None
            try:
                watcher()
            finally:
                _watcher = watcher


sys.addaudithook(_audit)


def run(command, at_each_step=None):
    global _watcher
    _watcher = at_each_step
    try:
        return main(command.split())
    finally:
        _watcher = None


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("faults")
    for seed, name in enumerate("ab"):
        weights = write_model(root, toy_cfg(), name)
        weights.write_bytes(random_weights(load_network(weights), seed))
        weights.with_suffix(".names").write_text("cat\ndog\nemu")
        write_files(root / name, {f"{n}.txt": f"dog 0.{n + 1 + seed} 11 21 {50 + n * 20 * seed} 60" for n in range(4)})
    write_images(*(root / f"set/{n}.jpg" for n in range(4)))
    write_files(root, {f"set/{n}.xml": voc_xml(("dog", 11, 21, 50 + n, 60)) for n in range(4)})
    write_files(root, {"two.txt": "set/0.jpg\nset/1.jpg", "more.names": "dog\ncat"})
    clip = cv2.VideoWriter(str(root / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for frame in np.random.default_rng(0).integers(256, size=(2, 48, 64, 3), dtype=np.uint8):
        clip.write(frame)
    clip.release()
    return root


def results(folder):
    """What a user sees, without what differs between two equal runs."""
    files = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if not path.is_file() or any(part.startswith(".") for part in name.parts):
            continue
        if path.suffix in (".keras", ".h5"):
            files[name] = load_network(path).weights_id(), load_network(path).size
        elif path.name == "run.json":
            run = json.loads(path.read_text())
            files[name] = run | {"timings": None} if run["finished"] else "unfinished"
        elif path.name == "history.csv":
            files[name] = [line.split(",")[:4] for line in path.read_text().splitlines()]
        else:
            files[name] = (
                [each.kernel.tobytes() for each in read_checkpoint(path).weights]
                if path.suffix == ".npz"
                else path.read_bytes()
            )
    return files


def assert_whole(now, old, new):
    for name, content in now.items():
        assert content in (old.get(name), new.get(name), "unfinished"), name
    assert old.keys() & new.keys() <= now.keys()
    record = now.get(Path("result/run.json"))
    if record and record != "unfinished":  # a run that says it is finished is all of one run
        assert now in (old, new)


@pytest.mark.parametrize("case", COMMANDS)
def test_each_earlier_file_stays_whole_or_is_properly_replaced(inputs, case, monkeypatch, capsys, request):
    if case == "quantize":
        pytest.importorskip("nncf")
    if case == "train":  # tracing a graph for each run of one step would take most of the time
        tensorflow = pytest.importorskip("tensorflow")
        tensorflow.config.run_functions_eagerly(True)
        request.addfinalizer(lambda: tensorflow.config.run_functions_eagerly(False))
    first, second = COMMANDS[case]
    work, earlier, kills = inputs / "work", Path("earlier").absolute(), []

    def start_from(folder):
        monkeypatch.chdir(inputs)
        shutil.rmtree(work, ignore_errors=True)
        monkeypatch.chdir(shutil.copytree(folder, work))

    earlier.mkdir()
    start_from(earlier)
    assert run(first) == 0
    old = results(shutil.copytree(work, earlier, dirs_exist_ok=True))

    # A kill leaves the files as they are at that step, so one run gives every kill.
    assert run(second, lambda: kills.append(shutil.copytree(work, earlier.with_name(f"killed-{len(kills)}")))) == 0
    new = results(work)
    assert new != old and kills
    for killed in kills:
        assert_whole(results(killed), old, new)
        if case.startswith("detect") and "video" not in case:
            start_from(killed)
            if run(f"{second} --resume") != 0:  # the kill came before the new run had a record
                assert results(work) == old and run(second) == 0
            assert results(work) == new

    for step in range(len(kills)):
        start_from(earlier)
        steps = count()

        def full_disk(step=step, steps=steps):
            if next(steps) == step:
                raise OSError(errno.ENOSPC, "No space left on device")

        status = run(second, full_disk)
        assert_whole(results(work), old, new)
        assert status == 1 or results(work) == new
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="it needs ulimit")
@pytest.mark.parametrize("name", ["m.weights", "m.keras", "m.onnx"])
def test_a_real_limit_on_file_size_costs_no_model(cli, toy, name):
    cli("export", "--model", toy, "--output", name)
    before = results(Path())
    source = toy if name == "m.onnx" else name
    command = f'ulimit -f 20; exec "$0" -m yolo3 export --model {source} --output {name} --size 96'
    done = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr and results(Path()) == before, done.stderr

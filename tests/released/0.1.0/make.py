"""Makes files.tar.xz beside this script. The `yolo3` that it imports must be release 0.1.0; see README.md."""

import json
import os
import shutil
import tarfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from yolo3.inference.recording import Recorder

from yolo3 import YOLO
from yolo3.cli import main

ARCHIVE = Path(__file__).absolute().with_name("files.tar.xz")
FOLDER = Path("/tmp/example")
COLOURS = {"cat": (230, 60, 40), "dog": (40, 90, 230)}
ANCHORS = "14,22, 18,26, 22,30, 20,38"
WIDTH, HEIGHT = 96, 56
MOMENT = 1_700_000_000  # a whole second, which every archive and file system keeps exactly
DETECT = "detect --images photos --model model.keras --engine openvino --precision float32"
TRAIN = "train --data photos --model model.keras --epochs 4 --frozen-epochs 1 --batch-size 2 --learning-rate 0.01"


def conv(filters, size=1, stride=1, activation="leaky", more="batch_normalize=1"):
    return f"[convolutional]\n{more}\nfilters={filters}\nsize={size}\nstride={stride}\npad=1\nactivation={activation}\n"


def head(mask):
    return f"{conv(14, 1, 1, 'linear', '')}[yolo]\nmask={mask}\nanchors={ANCHORS}\nclasses=2\nnum=4\n"


def write_darknet_model():
    """Trained a little, so that it scores above 0. Its masks and resize mode are not what a reader would guess."""
    layers = [
        "[net]\nwidth=64\nheight=64\nchannels=3\nletter_box=0\n",
        *(conv(4, 3, 2), conv(8, 3, 2), conv(8, 3, 2)),
        conv(8, 3, more="batch_normalize=1\ngroups=8"),
        "[shortcut]\nfrom=-2\nactivation=linear\n",
        *(conv(8, 3, 2), head("2,3")),
        "[route]\nlayers=-3\n[upsample]\nstride=2\n[route]\nlayers=-1,4\n",
        *(conv(8), head("0,1")),
    ]
    cfg = "".join(layers)
    Path("darknet.cfg").write_text(cfg)
    options = "--epochs 80 --batch-size 2 --learning-rate 0.02 --no-mosaic"
    run(f"train --data photos --model darknet.cfg {options} --output seed")
    run("export --model seed/last.keras --output seed/model.weights")
    Path("seed/model.weights").rename("darknet.weights")
    shutil.rmtree("seed")
    # The same model, with its anchors listed in another order.
    cfg = (
        cfg.replace(ANCHORS, "22,30, 14,22, 18,26, 20,38")
        .replace("mask=2,3", "mask=0,3")
        .replace("mask=0,1", "mask=1,2")
    )
    Path("darknet.cfg").write_text(cfg)
    Path("darknet.names").write_text("\n".join(COLOURS))


def write_photos():
    """Each has a rectangle of each class, on a grey slope."""
    Path("photos").mkdir()
    random = np.random.default_rng(0)
    for number in range(8):
        pixels = (np.indices((HEIGHT, WIDTH, 3)).sum(axis=0) + 10 * number).astype(np.uint8)
        objects = ""
        for half, name in enumerate(random.permutation(list(COLOURS))):
            left, top = half * WIDTH // 2 + random.integers(1, 12), random.integers(1, 20)
            right, bottom = left + random.integers(22, 36), top + random.integers(20, 34)
            pixels[top:bottom, left:right] = COLOURS[name]
            box = f"<xmin>{left + 1}</xmin><ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
            objects += f"<object><name>{name}</name><bndbox>{box}</bndbox></object>"
        Image.fromarray(pixels).save(f"photos/{number}.png")
        os.utime(f"photos/{number}.png", (MOMENT, MOMENT))
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        xml = f"<annotation><filename>{number}.png</filename>{size}{objects}</annotation>\n"
        Path(f"photos/{number}.xml").write_text(xml)


def run(command, status=0):
    assert main(command.split()) == status, command


@contextmanager
def ctrl_c(owner, method, after):
    """Interrupts once the method has returned that many times."""
    original, calls = getattr(owner, method), []

    def counting(*arguments):
        calls.append(original(*arguments))
        if len(calls) == after:
            raise KeyboardInterrupt

    with patch.object(owner, method, counting):
        yield


def write_models():
    run("convert darknet.cfg darknet.weights model.keras --classes darknet.names")
    run("convert darknet.cfg darknet.weights model.h5 --classes darknet.names")
    run("convert darknet.cfg darknet.weights weights_only.h5 --classes darknet.names --weights-only")
    run("export --model model.keras --output exported.weights")
    run("export --model model.keras --output raw.onnx")
    run("export --model model.keras --output decoded.onnx --decode")
    run("quantize --model model.keras --images photos --output int8.onnx")
    for path in list(Path().glob("darknet.*")):
        path.unlink()


def write_runs():
    run(f"{DETECT} --output finished")
    run(f"{DETECT} --output other --resize letterbox --no-draw")
    with ctrl_c(Recorder, "add", after=3):
        run(f"{DETECT} --output interrupted", status=130)
    run("evaluate --detections finished --json evaluate.json --no-report")
    run("evaluate --detections finished --json evaluate_coco.json --no-report --protocol coco")
    run("compare finished other --json compare.json --no-plot")
    run("thresholds --detections finished --per-class --min-objects 1")


def write_training():
    from yolo3.training.fitting import _Keeper

    with ctrl_c(_Keeper, "on_epoch_end", after=2):
        run(f"{TRAIN} --output trained", status=130)
    run(f"{TRAIN} --output uninterrupted")
    for name in ("best.keras", "checkpoint.npz", "curves.png"):
        Path("uninterrupted", name).unlink()


def write_detections():
    """What each model finds in the first image."""
    expected = {}
    models = [path for suffix in ("keras", "h5", "weights", "onnx") for path in Path().rglob(f"[!.]*.{suffix}")]
    for model in sorted(models):
        precision = "auto" if model.stem == "int8" else "float32"
        found = YOLO(model, score=0.05, engine="openvino", precision=precision).detect("photos/0.png")
        columns = {"names": found.names, "scores": found.scores.tolist(), "boxes": found.boxes.tolist()}
        expected[model.as_posix()] = columns
    Path("expected.json").write_text(json.dumps(expected))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=MOMENT, deep=False)


if __name__ == "__main__":
    FOLDER.mkdir()
    try:
        with chdir(FOLDER):
            write_photos()
            write_darknet_model()
            write_models()
            write_runs()
            write_training()
            write_detections()
            with tarfile.open(ARCHIVE, "w:xz") as archive:
                for path in sorted(Path().iterdir()):
                    archive.add(path, filter=anonymous)
    finally:
        shutil.rmtree(FOLDER)

"""Small networks, tables and files that the tests build on."""

import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from yolo3 import BoxTable

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "test"
SCRIPTS = ROOT / "tests/scripts"
SHARED = Path(os.environ.get("YOLO3_TEST_DATA") or ROOT.parent / "shared")
DATA = SHARED / "data"
DARKNET_CFGS, DARKNET_LIBRARY = Path("/usr/share/darknet/cfg"), Path("/usr/lib/darknet/libdarknet.so")  # Debian's

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the test data is not in ../shared or $YOLO3_TEST_DATA")


def conv(filters, size=1, stride=1, activation="leaky", more="batch_normalize=1"):
    return f"[convolutional]\n{more}\nfilters={filters}\nsize={size}\nstride={stride}\npad=1\nactivation={activation}\n"


def head(mask, classes, more=""):
    anchors = "anchors=8,10, 16,12, 24,30, 44,40"
    output = conv(2 * (5 + classes), 1, 1, "linear", "")
    return f"{output}[yolo]\nmask={mask}\n{anchors}\nclasses={classes}\nnum=4\n{more}\n"


def toy_cfg(classes=3, size=64):
    """Two heads, at strides 16 and 8."""
    body = conv(8, 3, 2) + conv(16, 3, 2) + conv(24, 3, 2) + conv(24, 3) + conv(32, 3, 2) + conv(32, 3)
    second = "[route]\nlayers=-3\n[upsample]\nstride=2\n[route]\nlayers=-1,3\n" + conv(24, 3)
    return f"[net]\nwidth={size}\nheight={size}\nchannels=3\n{body}{head('2,3', classes)}{second}{head('0,1', classes)}"


def random_weights(network, seed=0, header=struct.pack("<iiiq", 0, 2, 0, 0)):  # noqa: B008
    random, parts = np.random.default_rng(seed), [header]
    for place in network.weighted_layers:
        shapes = place.shapes
        ranges = {"bias": (-0.2, 0.2) if "gamma" in shapes else (-2, 0), "gamma": (0.8, 1.2), "mean": (-0.2, 0.2)}
        scale = np.sqrt(2 * np.prod(shapes["bias"]) / np.prod(shapes["kernel"]))
        for name, shape in shapes.items():
            low, high = ranges.get(name, (0.5, 1.5))
            values = random.normal(0, scale, shape) if name == "kernel" else random.uniform(low, high, shape)
            parts.append(values.astype("<f4").tobytes())
    return b"".join(parts)


def write_model(folder, cfg_text, name="toy"):
    from yolo3.models.darknet.cfg import read_cfg

    (folder / f"{name}.cfg").write_text(cfg_text)
    (folder / f"{name}.weights").write_bytes(random_weights(read_cfg(folder / f"{name}.cfg")))
    return folder / f"{name}.weights"


def table(rows, images=None, classes=None, **columns):
    """From rows of (image, class, box) or (image, class, score, box)."""
    images = images or sorted({row[0] for row in rows})
    classes = classes or sorted({row[1] for row in rows})
    scores = [row[2] for row in rows] if all(len(row) == 4 for row in rows) else None
    ids = [images.index(row[0]) for row in rows], [classes.index(row[1]) for row in rows]
    return BoxTable(images, classes, *ids, [row[-1] for row in rows], scores, **columns)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def voc_xml(*objects, size=(100, 80), filename="x.jpg"):
    """Each object is (name, xmin, ymin, xmax, ymax), then any more XML."""
    parts = [
        f"<object><name>{name}</name>{''.join(more)}\n<bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
        for name, left, top, right, bottom, *more in objects
    ]
    sizes = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{filename}</filename>{sizes}\n{''.join(parts)}</annotation>"


def iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared and shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def random_scene(seed, images=12, classes=("a", "b", "c"), difficult=0.15):
    """Labels and detections on a coarse grid, so that scores and overlaps often tie."""
    random = np.random.default_rng(seed)
    names, objects, found = [f"{image:03}" for image in range(images)], [], []
    for image in names:
        for _ in range(random.integers(7)):
            corner, name = random.integers(0, 6, 2) * 8, classes[random.integers(len(classes))]
            box = np.r_[corner, corner + random.integers(2, 6, 2) * 8]
            objects.append((image, name, box))
            for _ in range(random.integers(4)):
                label = name if random.random() < 0.8 else classes[random.integers(len(classes))]
                found.append((image, label, random.integers(1, 20) / 20, box + random.integers(-1, 2, 4) * 4))
    random.shuffle(found)
    hard = random.random(len(objects)) < difficult
    return table(objects, names, list(classes), difficult=hard), table(found, names, list(classes))


def assert_has_rows(yolo, csv, absolute=0.0, relative=0.0, image=DATA / "parity/dog_416x320.png"):
    """Each row of a parity file is among the detector's candidates for the parity image."""
    from yolo3.io.images import load_image

    expected = np.loadtxt(csv, delimiter=",", skiprows=1)
    floor = np.full(len(yolo.class_names), max(0.99 * expected[:, -1].min() - absolute, 1e-6))
    found = yolo.propose(load_image(image), floor).candidates
    for box, (class_id, score) in zip(expected[:, :4], expected[:, -2:], strict=True):
        own = found[
            (found.class_ids == class_id) & (np.abs(found.scores - score) <= absolute + relative * score + 1e-6)
        ]
        tolerance = 0.05 + 1e-3 * np.tile(np.subtract(box[2:], box[:2]), 2)
        assert (np.abs(own.boxes - box) <= tolerance).all(axis=1).any(), (str(yolo), box, score)


def assert_among(expected, boxes, scores, absolute=1e-6):
    """Each expected detection is among these boxes. `scores` is (boxes, classes)."""
    assert len(expected) > 10
    for box, score, class_id in zip(expected.boxes, expected.scores, expected.class_ids, strict=True):
        tolerance = 0.05 + 1e-3 * np.tile(box[2:] - box[:2], 2)
        assert (
            (np.abs(boxes - box) <= tolerance).all(axis=1)
            & (np.abs(scores[:, class_id] - score) < 2e-3 * score + absolute)
        ).any()


def candidates_of(yolo, pixels):
    """The best 200 before NMS."""
    from yolo3.io.images import LoadedImage

    return yolo.propose(LoadedImage.of(pixels), np.zeros(len(yolo.class_names))).candidates[:200]


def assert_same_in_darknet(model, images):
    """Exports the model and runs it in Debian's darknet. Skips the test where that is absent."""
    from yolo3 import YOLO, export

    if not DARKNET_LIBRARY.is_file():
        pytest.skip("Debian's darknet is not installed")
    export(model, "m.weights")
    yolo = YOLO(model, precision="float32")
    np.save("blobs.npy", images.transpose(0, 3, 1, 2) / 255)
    command = [sys.executable, SCRIPTS / "darknet_boxes.py", DARKNET_LIBRARY, str(len(yolo.class_names))]
    subprocess.run(command, check=True, capture_output=True)
    for pixels, rows in zip(images, np.load("rows.npy"), strict=True):
        half_sizes = np.maximum(rows[:, 2:4], 0) / 2
        corners = np.hstack([rows[:, :2] - half_sizes, rows[:, :2] + half_sizes])
        assert_among(candidates_of(yolo, pixels), corners, np.minimum(rows[:, 4:], 1), absolute=1e-3)


def write_noise_images(folder, count):
    from PIL import Image

    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        Image.fromarray(random.integers(256, size=(40 + number % 30, 60, 3), dtype=np.uint8)).save(
            folder / f"{number}.png"
        )


def results_in(folder):
    """Every file of a run but its bookkeeping, with the timings left out of `run.json`."""
    bookkeeping = (".yolo3-detect", ".yolo3-journal", ".yolo3-lock")
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and path.name not in bookkeeping]
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return files | {"run.json": json.loads(files["run.json"]) | {"timings": None}}


def without_network(*command):
    """The command in a network namespace that has only loopback. Skips the test where none can be made."""
    prefix = ["unshare", "--net", *(["--map-root-user"] if getattr(os, "geteuid", int)() else [])]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("a network namespace cannot be made here")
    return [*prefix, sys.executable, str(SCRIPTS / "loopback_up.py"), *map(str, command)]


def write_images(*names, size=(100, 80)):
    """Each has pixels of its own, so none is a copy of another."""
    from PIL import Image

    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(list(str(name).encode()))
        Image.fromarray(random.integers(256, size=(*size[::-1], 3), dtype=np.uint8)).save(name)


def box_rows(table):
    """Each box as (image, class, corners, ignored)."""
    columns = zip(table.image_ids, table.class_ids, table.boxes.round(5).tolist(), table.ignored, strict=True)
    return [(table.images[image], table.class_names[name], box, bool(hard)) for image, name, box, hard in columns]


def draw_squares(colours=("red", "blue"), images=16):
    from PIL import Image

    random = np.random.default_rng(0)
    Path("set").mkdir()
    for image in range(images):
        canvas, colour = Image.new("RGB", (64, 64)), colours[image % len(colours)]
        (left, top), side = random.integers(2, 34, 2).tolist(), int(random.integers(18, 28))
        canvas.paste(colour, (left, top, left + side, top + side))
        canvas.save(f"set/{image}.png")
        Path(f"set/{image}.xml").write_text(
            voc_xml((colour, left + 1, top + 1, left + side, top + side), size=(64, 64))
        )

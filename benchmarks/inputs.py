"""The benchmarks' inputs. Each is made once, in the working folder.

Making one happens in another process, because a child's peak memory starts from its parent's.
"""

import shutil
import sys
from collections.abc import Callable
from functools import wraps
from multiprocessing import get_context
from pathlib import Path

from harness import DATA, HERE, SHARED, run, yolo3

VOC = DATA / "voc2007-test-250"
TINY = DATA / "darknet/yolov3-tiny.weights"


def once(name: str) -> Callable[[Callable[..., None]], Callable[..., Path]]:
    """The function fills the path that `name` spells with its other arguments."""

    def decorate(make: Callable[..., None]) -> Callable[..., Path]:
        @wraps(make)
        def cached(*arguments: object) -> Path:
            path = Path(name.format(*arguments))
            if not path.exists():
                process = get_context("fork").Process(target=make, args=(path, *arguments))
                process.start()
                process.join()
                if process.exitcode:
                    raise SystemExit(f"could not make {path}; remove it")
            return path

        return cached

    return decorate


def _voc_files() -> list[Path]:
    return sorted((VOC / "JPEGImages").iterdir())


@once("{}.weights")
def seeded(path: Path, name: str) -> None:
    shutil.copyfile(HERE.parent / f"model_data/{name}.cfg", path.with_suffix(".cfg"))
    run([sys.executable, SHARED / "tools/make_weights.py", path.with_suffix(".cfg"), path])


@once("{}.onnx")
def onnx(path: Path, model: str) -> None:
    run(
        yolo3(
            "export",
            "--model",
            TINY if model == "tiny" else seeded(model),
            "--size",
            416,
            "--fixed-size",
            "--output",
            path,
        )
    )


@once("{}-{}")
def linked_images(folder: Path, data: str, count: int) -> None:
    """The first of each keep their names, so that they can be scored."""
    folder.mkdir()
    files = sorted(({"voc": VOC, "bccd": DATA / "bccd"}.get(data, Path(data).absolute()) / "JPEGImages").iterdir())
    for number in range(count):
        source, lap = files[number % len(files)], number // len(files)
        (folder / (f"{source.stem}-{lap}.jpg" if lap else source.name)).symlink_to(source)


def voc_images(count: int) -> Path:
    return linked_images("voc", count)


@once("calibration")
def calibration_images(folder: Path) -> None:
    """From VOC's training set, so that int8 is not calibrated on the images that it is scored on."""
    import tarfile

    folder.mkdir()
    with tarfile.open(DATA / "voc2007-trainval-320.tar.gz") as archive:
        for member in [each for each in archive if each.name.endswith(".jpg")][:200]:
            (folder / Path(member.name).name).write_bytes(archive.extractfile(member).read())


@once("traffic")
def traffic(folder: Path) -> None:
    """1,000 of VOC's training images with a car, a bus or a motorbike, labelled with those alone: 600, 150 and 250."""
    import random
    import tarfile
    from xml.etree import ElementTree

    with tarfile.open(DATA / "voc2007-trainval-320.tar.gz") as archive:
        files = {Path(each.name).name: archive.extractfile(each).read() for each in archive if each.isfile()}
    labels = {}
    for name in sorted(name for name in files if name.endswith(".xml")):
        root = ElementTree.fromstring(files[name])
        for each in root.findall("object"):
            if each.findtext("name") not in ("car", "bus", "motorbike"):
                root.remove(each)
        if root.findall("object"):
            labels[name.removesuffix(".xml")] = ElementTree.tostring(root)
    stems = random.Random(0).sample(sorted(labels), 1000)
    for part in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (folder / part).mkdir(parents=True)
    for stem in stems:
        (folder / f"Annotations/{stem}.xml").write_bytes(labels[stem])
        (folder / f"JPEGImages/{stem}.jpg").write_bytes(files[f"{stem}.jpg"])
    for split, chosen in {"train": stems[:600], "val": stems[600:750], "test": stems[750:]}.items():
        (folder / f"ImageSets/Main/{split}.txt").write_text("\n".join(chosen))


@once("shapes")
def mixed_shapes(folder: Path) -> None:
    import cv2

    folder.mkdir()
    for number, source in enumerate(_voc_files()[:200]):
        size = 200 + number * 37 % 900, 200 + number * 53 % 900
        cv2.imwrite(str(folder / source.name), cv2.resize(cv2.imread(str(source)), size))


@once("photographs")
def twelve_megapixels(folder: Path) -> None:
    """Enlarged images with sensor-like noise, which makes the files as large as a phone's."""
    import cv2
    import numpy as np

    folder.mkdir()
    noise = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1)).astype(np.int16)
    for source in _voc_files()[:60]:
        image = cv2.resize(cv2.imread(str(source)), (4000, 3000), interpolation=cv2.INTER_CUBIC) + noise
        cv2.imwrite(str(folder / source.name), image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 92])


@once("video-{}-{}.mp4")
def video(path: Path, height: int, frames: int) -> None:
    """H.264 that pans over one image after another, at 30 frames a second."""
    import av
    import cv2

    width, files = height * 16 // 9, _voc_files()
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "medium" if frames < 1000 else "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = width, height
        for frame in range(frames):
            if frame % 60 == 0:
                image = cv2.resize(cv2.imread(str(files[frame // 60 % len(files)])), (width + 60, height + 60))
            pixels = image[frame % 60 :, frame % 60 :][:height, :width].copy()
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        file.mux(stream.encode(None))


@once("scoring-{}")
def scoring_set(folder: Path, images: int) -> None:
    run([sys.executable, SHARED / "tools/make_scoring_set.py", folder, "--images", images])


@once("labels-{}-{}")
def labels(folder: Path, file_format: str, images: int) -> None:
    """Seven boxes in each image, in any label format."""
    import numpy as np

    from yolo3 import BoxTable, Dataset
    from yolo3.datasets.conversion import convert_labels

    random, count = np.random.default_rng(0), 7 * images
    corners = random.uniform(0, 400, (count, 2)).round(1)
    table = BoxTable(
        images=[f"{image:08d}" for image in range(images)],
        class_names=[f"class {number}" for number in range(80)],
        image_ids=np.arange(count) // 7,
        class_ids=random.integers(80, size=count),
        boxes=np.hstack([corners, corners + random.uniform(10, 80, (count, 2)).round(1)]),
        image_sizes=np.tile([640.0, 480.0], (images, 1)),
    )
    convert_labels(Dataset.from_table(table), file_format, folder, table.class_names)


@once("dense-{}-{}")
def dense_set(folder: Path, images: int, objects: int) -> None:
    """One class, as on a shop's shelves, with two detections for each object."""
    import msgspec
    import numpy as np

    random, count = np.random.default_rng(0), images * objects
    boxes = np.hstack([random.uniform(0, 2000, (count, 2)), random.uniform(20, 80, (count, 2))]).round(1)
    found = (np.repeat(boxes, 2, axis=0) + random.normal(0, 3, (2 * count, 4))).round(1)
    labels = {
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": 1, "name": "item"}],
        "annotations": [
            {"id": row + 1, "image_id": row // objects, "category_id": 1, "bbox": box}
            for row, box in enumerate(boxes.tolist())
        ],
    }
    results = [
        {"image_id": row // (2 * objects), "category_id": 1, "bbox": box, "score": score}
        for row, (box, score) in enumerate(
            zip(found.tolist(), random.random(len(found)).round(5).tolist(), strict=True)
        )
    ]
    folder.mkdir()
    (folder / "gt.json").write_bytes(msgspec.json.encode(labels))
    (folder / "detections.json").write_bytes(msgspec.json.encode(results))

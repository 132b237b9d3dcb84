"""The suite `large_scoring`: `evaluate` on three million detections, and `compare` on many classes or images."""

import re
from pathlib import Path

from harness import Command, compare, peer, side_by_side, table, yolo3
from inputs import once, scoring_set

_IMAGES = 30_000  # of 100 detections each


def _records(images: int) -> list[dict]:
    import msgspec

    return msgspec.json.decode((scoring_set(images) / "detections.json").read_bytes())


@once("detectron2-{}.json")
def detectron2_results(path: Path, images: int) -> None:
    """Float32 numbers with all their digits, and each image's detections by falling score."""
    import json

    import numpy as np

    records = sorted(_records(images), key=lambda record: (record["image_id"], -record["score"]))
    for record in records:
        *record["bbox"], record["score"] = np.array([*record["bbox"], record["score"]], np.float32).tolist()
    path.write_text(json.dumps(records))


@once("ultralytics-{}.json")
def ultralytics_results(path: Path, images: int) -> None:
    """A file name in each record."""
    import json

    records = [
        {"image_id": record["image_id"], "file_name": f"{record['image_id']:012d}.jpg"} | record
        for record in _records(images)
    ]
    path.write_text(json.dumps(records))


@once("two-models-{}-{}-{}")
def two_models(folder: Path, images: int, classes: int, detections: int) -> None:
    """Seven objects in each image, in classes of very unequal sizes. Model B places its boxes a little better."""
    import msgspec
    import numpy as np

    random, share = np.random.default_rng(0), 1 / np.arange(1, classes + 1)

    def random_boxes(count: int) -> tuple[np.ndarray, np.ndarray]:
        boxes = np.hstack([random.uniform(0, 400, (count, 2)), random.uniform(10, 200, (count, 2))])
        return boxes.round(), 1 + random.choice(classes, count, p=share / share.sum())

    def records(image_ids: np.ndarray, class_ids: np.ndarray, boxes: np.ndarray, **more: np.ndarray) -> list[dict]:
        columns = {"image_id": image_ids, "category_id": class_ids, "bbox": boxes, **more}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    folder.mkdir()
    truth, labels = random_boxes(7 * images)
    numbers = np.arange(len(truth))
    content = {
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": number, "name": f"class{number}"} for number in range(1, classes + 1)],
        "annotations": records(numbers // 7, labels, truth, id=numbers + 1),
    }
    (folder / "gt.json").write_bytes(msgspec.json.encode(content))
    for name, most_noise in (("a", 0.2), ("b", 0.19)):
        # Up to 21 of an image's detections lie near its objects, and the rest are strays with low scores.
        image_ids, places = np.divmod(np.arange(images * detections), detections)
        boxes, class_ids = random_boxes(len(places))
        scores = random.beta(0.6, 12, len(places))
        near = np.flatnonzero(places < 21)
        source = 7 * image_ids[near] + random.integers(7, size=len(near))
        noise = random.normal(size=(len(near), 4)) * random.uniform(0.01, most_noise, (len(near), 1))
        boxes[near], class_ids[near] = np.abs(truth[source] + noise * np.tile(truth[source, 2:], 2)), labels[source]
        scores[near] = np.exp(-8 * np.abs(noise).mean(axis=1)) * random.uniform(0.2, 1, len(near))
        found = records(image_ids, class_ids, boxes.round(2), score=scores.round(5))
        (folder / f"{name}.json").write_bytes(msgspec.json.encode(found))


def _compare(folder: Path) -> Command:
    return yolo3("compare", folder / "a.json", folder / "b.json", "--ground-truth", folder / "gt.json")


def large_scoring(rounds: int) -> None:
    labels = scoring_set(_IMAGES) / "gt.json"
    for style, results in {
        "with two decimals": labels.with_name("detections.json"),
        "as Detectron2 writes them": detectron2_results(_IMAGES),
        "as Ultralytics writes them": ultralytics_results(_IMAGES),
    }.items():
        commands = {
            "yolo3": yolo3("evaluate", "--ground-truth", labels, "--detections", results, "--no-report"),
            "hotcoco": peer("score", "hotcoco", labels, results),
        }
        timings = side_by_side(commands, 3 * rounds)
        notes = {name: re.findall(r"mAP = [\d.]+", each.output)[-1] for name, each in timings.items()}
        compare(f"Scoring 3 million detections, {style}", timings, notes)

    rows = []
    for sizes in ((5000, 1200, 100), (100_000, 80, 10), (100_000, 80, 100)):
        timing = side_by_side({"": _compare(two_models(*sizes))}, rounds)[""]
        rows.append((*(f"{size:,}" for size in sizes), timing))
    header = ["Images", "Classes", "Detections in each image", "Time and peak memory"]
    table("`compare` under COCO's rules, with plots", header, rows)

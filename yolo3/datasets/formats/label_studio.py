"""Label Studio's JSON and JSON-MIN: one file of tasks, in percentages of each image."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import msgspec
import numpy as np
from msgspec import Struct

from yolo3.datasets.formats.parsing import json_text, read_json
from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.formats.shapes import Box, TableBuilder, bounding_box, ellipse_box, rotated_box
from yolo3.errors import Yolo3Error, counted, listed, parsing_fault
from yolo3.io.image_sets import IMAGE_SUFFIXES, result_names
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import corners_to_xywh

_LOCAL_FILES = "/data/local-files/?d="
_UPLOAD = re.compile(r"^/?data/upload/(\d+/)?")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # which the server puts before an uploaded file's name
_CLASS_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_WITHOUT_BOX = ("keypointlabels", "brushlabels")


class _Result(Struct):
    value: dict[str, Any] = {}
    id: str | int | None = None
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(Struct):
    result: list[_Result] = []
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | None = None


class _Choice(NamedTuple):
    """Of one image's annotations, the one with the highest rank is used."""

    rank: tuple[bool, str]
    regions: bytes  # as JSON, which takes a fraction of the memory


def recognise(head: str) -> bool:
    keys = r'"(annotations|completions)"\s*:\s*\[|"(original_width|annotation_id)"\s*:'
    return bool(re.match(r"\s*\[", head) and re.search(keys, head))


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    path = folder / files[0]
    chosen: dict[str, _Choice] = {}
    counts = Counter[str]()
    builder = TableBuilder()
    where = "a task"
    try:
        for number, raw in enumerate(read_json(list[msgspec.Raw], path, options.encoding, "Label Studio's JSON"), 1):
            where = f"task number {number}"
            task = msgspec.json.decode(raw, type=dict[str, Any])
            address = _address(task.get("data", task))
            counts.setdefault(address, 0)
            for choice in _annotations(task):
                counts[address] += 1
                if address not in chosen or choice.rank >= chosen[address].rank:
                    chosen[address] = choice
        for where, choice in chosen.items():
            _add_image(builder, _file(where), msgspec.json.decode(choice.regions))
        where = "an image"
        table = builder.build(_image_names(builder.files, list(chosen)))
    except KeyError as error:
        raise Yolo3Error(f"{path}: a region of {where[:200]} lacks {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise Yolo3Error(f"{path}: {where[:200]} cannot be read: {parsing_fault(error)}") from error

    if unlabelled := [_file(address) for address, count in counts.items() if not count]:
        table = table.warn(f"Left out {counted(len(unlabelled), 'task')} with no annotation ({listed(unlabelled, 3)}).")
    if repeated := sum(count > 1 for count in counts.values()):
        table = table.warn(
            f"Took one of several annotations for {counted(repeated, 'image')}: the ground truth, or else the latest."
        )
    return table


def _address(data: dict[str, Any]) -> str:
    """The address of a task's image. Each project chooses the name of the key that holds it."""
    texts = [value for value in data.values() if isinstance(value, str)]
    images = [text for text in texts if _file(text).lower().endswith(IMAGE_SUFFIXES)]
    if isinstance(data.get("image"), str):
        return data["image"]
    if len(images) != 1:
        raise ValueError(f"it names {counted(len(images), 'image')}, not one")
    return images[0]


def _file(address: str) -> str:
    if _LOCAL_FILES in address:
        return unquote(address.partition(_LOCAL_FILES)[2])
    if "://" in address:  # without the host, and without a signed address's query
        address = address.partition("://")[2].partition("/")[2].partition("?")[0]
    return unquote(_UPLOAD.sub("", address))


def _image_names(files: list[str], addresses: list[str]) -> list[str]:
    """Uploads get their own names back, unless two would then share one."""
    pairs = zip(files, addresses, strict=True)
    plain = [_UPLOAD_PREFIX.sub("", file) if "data/upload/" in address else file for file, address in pairs]
    counts = Counter(plain)
    return result_names([name if counts[name] == 1 else file for name, file in zip(plain, files, strict=True)])


def _annotations(task: dict[str, Any]) -> Iterator[_Choice]:
    """Each region has its shape, its class and the image's size."""
    if "data" not in task:  # JSON-MIN has a record for each annotation, with a list for each tool
        lists = [value for value in task.values() if isinstance(value, list)]
        regions = [region for value in lists for region in value if isinstance(region, dict)]
        if regions or task.get("annotation_id"):
            yield _Choice((False, str(task.get("updated_at") or "")), msgspec.json.encode(regions))
        return
    given = task.get("annotations") or task.get("completions") or []
    for annotation in msgspec.convert(given, list[_Annotation], strict=False):
        if annotation.was_cancelled:
            continue
        by_id: dict[object, dict[str, Any]] = {}  # a shape and its class may be two results with one id
        for number, result in enumerate(annotation.result):
            size = {"original_width": result.original_width, "original_height": result.original_height}
            region = by_id.setdefault(result.id or (number,), {})
            region.update(result.value, **{key: value for key, value in size.items() if value})
        rank = bool(annotation.ground_truth), annotation.updated_at or ""
        yield _Choice(rank, msgspec.json.encode(list(by_id.values())))


def _add_image(builder: TableBuilder, file: str, regions: list[dict[str, Any]]) -> None:
    sized = next((region for region in regions if "original_width" in region), {})
    image = builder.add_image(file, float(sized.get("original_width", 0)), float(sized.get("original_height", 0)))
    for region in regions:
        if kind := next((key for key in _WITHOUT_BOX if key in region), None):
            builder.skip(kind)
        elif "x" in region or "points" in region:
            names: Any = next((region[key] for key in _CLASS_KEYS if region.get(key)), [])
            if not names:
                builder.skip("without a class")
            for name in [names] if isinstance(names, str) else names:
                builder.add_box(image, str(name), _box(region))


def _box(region: dict[str, Any]) -> Box:
    scale_x, scale_y = float(region["original_width"]) / 100, float(region["original_height"]) / 100
    if "points" in region:
        xs, ys = zip(*region["points"], strict=True)
        return bounding_box([float(x) * scale_x for x in xs], [float(y) * scale_y for y in ys])
    x, y, rotation = float(region["x"]) * scale_x, float(region["y"]) * scale_y, float(region.get("rotation") or 0)
    if "radiusX" in region:
        return ellipse_box(x, y, float(region["radiusX"]) * scale_x, float(region["radiusY"]) * scale_y, rotation)
    width, height = float(region["width"]) * scale_x, float(region["height"]) * scale_y
    return rotated_box((x, y, x + width, y + height), rotation, (x, y))


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    """For the stock bounding-box template, with the image folder as local storage."""
    assert table.image_sizes is not None and table.image_files is not None
    percentages = (100 * corners_to_xywh(table.boxes) / np.tile(table.image_sizes[table.image_ids], 2)).tolist()
    tasks = []
    for image, rows in enumerate(table.rows_by_image()):
        width, height = map(int, table.image_sizes[image])
        common = {"type": "rectanglelabels", "from_name": "label", "to_name": "image"}
        common_size = {"original_width": width, "original_height": height}
        results = []
        for row in rows:
            box = dict(zip(("x", "y", "width", "height"), percentages[row], strict=True))
            value = {**box, "rotation": 0, "rectanglelabels": [table.class_names[table.class_ids[row]]]}
            results.append({**common, **common_size, "value": value})
        address = _LOCAL_FILES + quote(table.image_files[image], errors="replace")
        tasks.append({"data": {"image": address}, "annotations": [{"result": results}]})
    yield FORMAT.file_name, json_text(tasks)


FORMAT = Format(
    suffix=".json",
    recognise=recognise,
    read=read,
    write=write,
    file_name="tasks.json",
    has_image_sizes=True,
    never_read="outlines, rotation, predictions and who labelled what",
)

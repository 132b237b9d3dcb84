"""LabelMe's JSON: one file for each image, in continuous pixels."""

import re
from collections.abc import Iterator, Sequence
from math import dist
from pathlib import Path

from msgspec import Struct

from yolo3.datasets.formats.parsing import json_text, read_json
from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.formats.shapes import Box, TableBuilder, bounding_box, ellipse_box
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.files import without_suffix
from yolo3.structures.box_table import BoxTable

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(Struct, gc=False):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None  # the first versions had only polygons
    group_id: int | str | None = None
    flags: dict[str, bool | None] | None = None


class _File(Struct, rename="camel"):
    shapes: list[_Shape] | None = None
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def recognise(head: str) -> bool:
    return bool(re.search(r'"shapes"\s*:\s*\[|"imageData"\s*:', head))


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    """An image is named after its JSON file, because `imagePath` goes stale when files are renamed."""
    builder = TableBuilder()
    images, skipped = [], []
    image_folder = None
    for file in files:
        path = f"{folder}/{file}"
        content = read_json(_File, path, options.encoding, "LabelMe's JSON")
        if content.shapes is None:
            skipped.append(file)
            continue
        place, _, image_file = (content.image_path or "").replace("\\", "/").rpartition("/")
        if place and not image_folder:
            image_folder = Path(path).parent / place
        images.append(without_suffix(file))
        image = builder.add_image(image_file, content.image_width or 0, content.image_height or 0)
        try:
            _add_shapes(builder, image, content.shapes)
        except ValueError as error:
            raise Yolo3Error(f"{path}: a shape cannot be read: {error}") from error
    if not images:
        raise Yolo3Error(f"{folder / files[0]}: is not LabelMe's JSON: it has no `shapes`")
    try:
        table = builder.build(images, image_folder=image_folder)
    except ValueError as error:
        raise Yolo3Error(f"{folder}: {error}") from error
    if skipped:
        return table.warn(f"Skipped {counted(len(skipped), 'JSON file')} without `shapes` ({listed(skipped, 3)}).")
    return table


def _add_shapes(builder: TableBuilder, image: int, shapes: list[_Shape]) -> None:
    objects: dict[object, list[_Shape]] = {}
    for number, shape in enumerate(shapes):
        if shape.shape_type in _WITHOUT_AREA:
            builder.skip(shape.shape_type)
            continue
        # The outlines of one label and group are the visible pieces of one object.
        is_piece = shape.group_id is not None and shape.shape_type != "rectangle"
        objects.setdefault((shape.label, shape.group_id) if is_piece else number, []).append(shape)
    for pieces in objects.values():
        corners = [value for piece in pieces for value in _box(piece)]
        difficult = bool((pieces[0].flags or {}).get("difficult"))
        builder.add_box(image, str(pieces[0].label), bounding_box(corners[::2], corners[1::2]), difficult)


def _box(shape: _Shape) -> Box:
    if len(shape.points) < 2:
        raise ValueError(f"{shape.label!r} has {counted(len(shape.points), 'point')}")
    if shape.shape_type == "circle":
        radius = dist(*shape.points[:2])
        return ellipse_box(*shape.points[0], radius, radius)
    return bounding_box(*zip(*shape.points, strict=True))


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    assert table.image_sizes is not None and table.image_files is not None
    corners, ignored = table.boxes.round(8).reshape(-1, 2, 2).tolist(), table.ignored
    for image, rows in enumerate(table.rows_by_image()):
        shapes = [
            {
                "label": table.class_names[table.class_ids[row]],
                "points": corners[row],
                "group_id": None,
                "shape_type": "rectangle",
                "flags": {"difficult": True} if ignored[row] else {},
            }
            for row in rows
        ]
        width, height = map(int, table.image_sizes[image])
        about = {"imagePath": table.image_files[image], "imageData": None, "imageHeight": height, "imageWidth": width}
        yield f"{table.images[image]}.json", json_text({"version": "5.0.0", "flags": {}, "shapes": shapes, **about})


FORMAT = Format(
    suffix=".json",
    recognise=recognise,
    read=read,
    write=write,
    ignored_as="difficult",
    image_paths="from the label file",
    has_image_sizes=True,
    never_read="outlines, groups and descriptions",
)

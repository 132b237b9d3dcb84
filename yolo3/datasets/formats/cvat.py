"""CVAT's XML 1.1, for images or for video: one file, in continuous pixels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.datasets.formats.parsing import stream_xml, xml_text
from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.formats.shapes import Box, TableBuilder, bounding_box, ellipse_box, relative_name, rotated_box
from yolo3.datasets.formats.text_rows import format_number
from yolo3.errors import Yolo3Error
from yolo3.structures.box_table import BoxTable

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_MAX_FRAMES = 10_000_000


def recognise(head: str) -> bool:
    return bool(re.search(r"<annotations[\s>]", head) and re.search(r"<(version|meta|image|track)[\s>]", head))


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    path = folder / files[0]
    builder, subsets = TableBuilder(), []
    try:
        for node in stream_xml(path, options.encoding, "annotations", "image"):
            element = node
            if node.tag == "image":
                subsets.append(node.get("subset", ""))
                file = node.attrib["name"]
                image = builder.add_image(file, float(node.get("width") or 0), float(node.get("height") or 0))
                for element in node.iterfind("*"):
                    _add_shape(builder, image, element, element.get("label", ""))
        root = node
        # A project's export keeps each subset's images in a folder, and their names may repeat.
        if len(set(subsets)) > 1:
            builder.files = [
                relative_name(f"{subset}/{file}") for subset, file in zip(subsets, builder.files, strict=True)
            ]
        if root.find("track") is not None:
            frames = _add_frames(builder, root)
            for element in root.iterfind("track/*"):
                if element.get("outside") != "1":
                    frame = frames[int(element.attrib["frame"])]
                    _add_shape(builder, frame, element, element.getparent().get("label", ""))
        element = root
        table = builder.build()
    except KeyError as error:
        raise Yolo3Error(f"{path}:{element.sourceline}: <{element.tag}> lacks {error}") from error
    except ValueError as error:
        raise Yolo3Error(f"{path}:{element.sourceline}: <{element.tag}> cannot be read: {error}") from error
    names = [" ".join((name.text or "").split()) for name in root.iterfind("meta/*/labels/label/name")]
    names = list(dict.fromkeys(name for name in names if name))
    if not names:
        return table
    names += [name for name in table.class_names if name not in names]
    positions = np.array([names.index(name) for name in table.class_names], np.int64)
    return replace(table, class_names=names, class_ids=positions[table.class_ids], has_class_order=True)


def _add_frames(builder: TableBuilder, root: Any) -> dict[int, int]:
    """Each frame number's image, named as CVAT names the frames that it exports."""
    if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
        raise ValueError("it holds the tracks of several videos; export each task, or export for images")
    size = [float(root.findtext(f"meta//original_size/{side}") or 0) for side in ("width", "height")]
    count = int(root.findtext("meta/*/size") or 0)
    if count > _MAX_FRAMES:
        raise ValueError(f"it has {count:,} frames, and the limit is {_MAX_FRAMES:,}")
    start = int(root.findtext("meta/*/start_frame") or 0)
    step = int((root.findtext("meta/*/frame_filter") or "").partition("=")[2] or 1)
    labelled = {int(shape.attrib["frame"]) for shape in root.iterfind("track/*")}
    numbers = sorted(labelled.union(range(start, start + count * step, step)))
    return {number: builder.add_image(f"frame_{number:06d}.png", *size) for number in numbers}


def _add_shape(builder: TableBuilder, image: int, shape: Any, label: str) -> None:
    box = _box(shape)
    if box is None:
        builder.skip(shape.tag)
        return
    flags = {each.get("name", "").lower(): (each.text or "").strip().lower() in ("true", "1") for each in shape}
    builder.add_box(image, label, box, flags.get("difficult", False), flags.get("is_crowd", False))


def _box(shape: Any) -> Box | None:
    fields, rotation = shape.attrib, float(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            left, top, right, bottom = (float(fields[name]) for name in _CORNERS)
            return rotated_box((left, top, right, bottom), rotation, ((left + right) / 2, (top + bottom) / 2))
        case "polygon":
            numbers = [float(number) for number in re.split("[;,]", fields["points"].strip("; "))]
            return bounding_box(numbers[::2], numbers[1::2])
        case "ellipse":
            x, y, radius_x, radius_y = (float(fields[name]) for name in ("cx", "cy", "rx", "ry"))
            return ellipse_box(x, y, radius_x, radius_y, rotation)
        case "mask":
            left, top, width, height = (float(fields[name]) for name in ("left", "top", "width", "height"))
            return left, top, left + width, top + height
    return None


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    from lxml import etree
    from lxml.builder import E

    assert table.image_sizes is not None and table.image_files is not None
    names, boxes, ignored = list(map(xml_text, table.class_names)), table.boxes.tolist(), table.ignored
    labels = E.labels(*(E.label(E.name(name)) for name in names))
    root = E.annotations(E.version("1.1"), E.meta(E.task(labels)))
    for image, rows in enumerate(table.rows_by_image()):
        width, height = map(format_number, table.image_sizes[image])
        element = E.image(id=str(image), name=xml_text(table.image_files[image]), width=width, height=height)
        for row in rows:
            corners = dict(zip(_CORNERS, map(format_number, boxes[row]), strict=True))
            flags = [E.attribute("true", name="difficult")] if ignored[row] else []
            element.append(E.box(*flags, label=names[table.class_ids[row]], occluded="0", **corners))
        root.append(element)
    yield FORMAT.file_name, etree.tostring(root, encoding="unicode", pretty_print=True)


FORMAT = Format(
    suffix=".xml",
    recognise=recognise,
    read=read,
    write=write,
    file_name="annotations.xml",
    classes="listed names",
    ignored_as="difficult",
    has_image_sizes=True,
    never_read="outlines, rotation, track ids and attributes",
)

"""Writes labels in another format, and says what that format cannot hold."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo3.datasets import class_numbers
from yolo3.datasets.checks import check_labels
from yolo3.datasets.class_numbers import CLASS_LIST, extended, in_class_order, with_every_number
from yolo3.datasets.converted_folder import OTHER_IMAGES, write_converted
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.drafts import detections_as_labels, holds_detections
from yolo3.datasets.formats import LABEL_FORMATS, label_format
from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.image_names import loose_stem
from yolo3.datasets.layout import Layout
from yolo3.datasets.results import read_results
from yolo3.datasets.split_names import other_splits
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.class_lists import read_class_names
from yolo3.io.image_sets import below_common_folder
from yolo3.io.ledger import unchanged_files
from yolo3.io.listed_paths import plain_path, relative_path
from yolo3.io.replacing import require_replaceable
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import txt_name

_SIZE_PROBLEMS = ("wrong size", "EXIF rotation", "box outside the image")


def read_for_conversion(
    path: Path, options: ReadOptions, split: Path | None = None, score: float | None = None
) -> tuple[Dataset, list[str]]:
    """Labels, or detections as labels, with the order that their classes should get."""
    layout = None
    if score is None and not holds_detections(path, options):
        layout = find_layout(path, options, split)
        data = layout.read(split)
    elif split:
        raise Yolo3Error(f"{path}: holds detections, which have no splits")
    else:
        data = detections_as_labels(read_results(path, options, options.format), options, score)
    if options.classes:
        return data, list(read_class_names(options.classes, options.encoding))
    return data, _classes_of_all_splits(layout, data) if layout else data.class_names


def _classes_of_all_splits(layout: Layout, data: Dataset) -> list[str]:
    """So that a split that is converted alone gets the numbers that the others will get."""
    tables = {plain_path(layout.path): layout.read().table if data.split else data.table}
    for path in other_splits(layout.path):
        with suppress(Yolo3Error):  # it may have no labels
            other = find_layout(path, replace(layout.options, images=None)).read().table
            if other.format == data.table.format:
                tables[path] = other
    return class_numbers.joint_classes(with_every_number(tables[path]) for path in sorted(tables))


def convert_labels(
    data: Dataset, target: str, output: Path, classes: Sequence[str], is_final: bool = False, force: bool = False
) -> list[str]:
    """Write the labels into the folder `output`, or into a file of that name where the format has one file.

    Unless `is_final`, a class list from an earlier conversion decides the order of `classes`.
    Returns a warning for each kind of thing that was lost.
    """
    kind = label_format(target)
    is_file = bool(kind.file_name) and output.suffix.lower() in (kind.suffix, ".json", ".txt")
    folder = output.parent if is_file else output
    if kind.classes == "numbers" and not is_final:
        earlier = filter(Path.is_file, (place / CLASS_LIST for place in (folder, *other_splits(folder))))
        classes = after_earlier_lists(earlier, classes)
    data, losses = prepared(data, target, classes)
    table = replace(data.table, image_files=_image_files(data, kind, folder))
    files = {output.name if is_file else name: text.encode(errors="replace") for name, text in kind.write(table)}
    if kind.image_paths == "absolute" and (spaced := [file for file in table.image_files or () if " " in file]):
        losses.append(f"keras-yolo3 itself cannot read {counted(len(spaced), 'path')} with a space.")
    if kind.classes == "numbers":
        if CLASS_LIST in files:
            raise Yolo3Error("an image is called 'classes', which is the name of the class list; rename it")
        files |= _class_list(folder, table.class_names)
    if kind.file_name:
        losses += _about_lost_images(table, target, folder / next(iter(files)), force)
    return losses + write_converted(data, folder, files, [CLASS_LIST], force, is_one_file=bool(kind.file_name))


def _about_lost_images(table: BoxTable, target: str, path: Path, force: bool) -> list[str]:
    """The source may have been emptied and filled with the next batch since the file was written."""
    if path.name not in unchanged_files(path.parent, "labels"):
        return []
    try:
        earlier = label_format(target).read(path.parent, [path.name], ReadOptions()).images
    except Yolo3Error:  # it is in another format
        return []
    stems = set(map(loose_stem, [*table.images, *(table.image_files or ())]))
    lost = [name for name in earlier if loose_stem(name) not in stems]
    require_replaceable([path], force, lambda _: 2 * len(lost) <= len(earlier), OTHER_IMAGES)
    return [f"{path} no longer has {counted(len(lost), 'image')} ({listed(lost, 3)})."] if lost else []


def after_earlier_lists(lists: Iterable[Path], classes: Sequence[str]) -> list[str]:
    order: list[str] = []
    for path in lists:
        order = extended(order, read_class_names(path))
    return extended(order, classes)


def _class_list(folder: Path, names: Sequence[str]) -> dict[str, bytes]:
    """Several splits may share one list, which may grow but never change."""
    path = folder / CLASS_LIST
    if path.exists():
        existing = read_class_names(path)
        if not class_numbers.agree(existing, names):
            raise Yolo3Error(f"{path}: numbers the classes differently; give it as `classes`, or choose another folder")
        if len(existing) >= len(names):
            return {}
        if CLASS_LIST not in unchanged_files(folder, "labels"):
            raise Yolo3Error(f"{path}: lacks {listed(names[len(existing) :])}; add them, or choose another folder")
    return {CLASS_LIST: "".join(f"{name}\n" for name in names).encode()}


def prepared(data: Dataset, target: str, classes: Sequence[str]) -> tuple[Dataset, list[str]]:
    """The data set as the format can hold it, and a warning for each kind of loss."""
    kind, original = label_format(target), data
    data = replace(data, table=in_class_order(data.table, classes))
    if kind.boxes != "fractions":
        data = data.in_pixels("turning fractions into pixels")
    to_fractions = kind.boxes == "fractions" and not data.table.normalised
    if kind.has_image_sizes or to_fractions:
        data = data.with_image_sizes(f"the {target} format")
    losses = [*_lost_objects(data.table, kind), *_lost_details(data.table, target)]
    if kind.boxes == "fractions":
        losses += _about_size_problems(original)
    if not kind.ignored_as:
        data = replace(data, table=data.table[~data.table.ignored])
    return data, losses


def _about_size_problems(data: Dataset) -> list[str]:
    problems = [problem for problem in check_labels(data) if problem.kind in _SIZE_PROBLEMS]
    if not problems:
        return []
    first = problems[0]
    places = counted(len(problems), "place")
    return [f"Fractions may be wrong in {places}; {first.where}: {first.kind}: {first.detail}."]


def _image_files(data: Dataset, kind: Format, folder: Path) -> list[str]:
    table, files = data.table, []
    base = below_common_folder([f"{plain_path(each)}/_" for each in data.image_folders]).folder
    for image, (name, path) in enumerate(zip(table.images, data.image_paths, strict=True)):
        recorded = table.image_files[image] if table.image_files else ""
        if path is None:
            is_path = table.format in LABEL_FORMATS and label_format(table.format).file_name
            files.append(recorded if recorded and is_path else name + (Path(recorded).suffix or ".jpg"))
        elif kind.image_paths == "absolute":
            files.append(str(plain_path(path)))
        elif kind.image_paths == "from the label file":
            files.append(relative_path(path, (folder / name).parent))
        else:
            files.append(relative_path(path, base))
    return files


def _lost_objects(table: BoxTable, kind: Format) -> Iterator[str]:
    for flag, noun in (("difficult", "difficult object"), ("crowd", "crowd")):
        flags = getattr(table, flag)
        if flags is None or not flags.any() or kind.ignored_as == flag:
            continue
        objects = counted(int(flags.sum()), noun)
        if kind.ignored_as:
            yield f"Marked {objects} as {kind.ignored_as}, the nearest thing the format has."
        else:
            yield f"Left out {objects}: the format has no such flag."
    kept = table if kind.ignored_as else table[~table.ignored]
    if not kind.has_empty_images and (empty := len(table.images) - len(np.unique(kept.image_ids))):
        yield f"Left out {counted(empty, 'image')} without objects: the format has only boxes."


def _lost_details(table: BoxTable, target: str) -> Iterator[str]:
    kind = label_format(target)
    if kind.boxes == "whole voc pixels":
        is_rounded = (np.abs(table.boxes - table.boxes.round()) > 1e-3).any(axis=1)
        if is_rounded.any():
            yield f"Rounded the corners of {counted(int(is_rounded.sum()), 'box')} to whole pixels."
    if kind.classes == "one-word names" and (spaced := [name for name in table.class_names if name != txt_name(name)]):
        yield f"Wrote _ for the spaces in {listed(spaced)}."
    unused = [table.class_names[i] for i in np.setdiff1d(np.arange(len(table.class_names)), table.class_ids).tolist()]
    if kind.classes in ("names", "one-word names") and unused:
        yield f"The format has no class list, so classes without objects are lost: {listed(unused)}."
    if table.format not in LABEL_FORMATS:
        return
    source = label_format(table.format)
    if source.has_image_sizes and not kind.has_image_sizes:
        yield "The format does not hold the images' sizes."
    if table.coco_image_ids and target != table.format:
        yield "The format does not hold ids, mask areas or supercategories."
    if source.never_read:
        yield f"Not carried over, where the source has them: {source.never_read}."

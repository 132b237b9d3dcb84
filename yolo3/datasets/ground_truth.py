"""Finds out what kind of labels a path holds, and reads them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yolo3.datasets.formats import coco, keras_lines, voc
from yolo3.datasets.image_names import pair_images
from yolo3.datasets.places import descend, image_folder_of, label_places
from yolo3.datasets.reading import ReadOptions, box_files, class_list, is_numbered, name_classes, read_txt_files
from yolo3.datasets.splits import find_split, images_in_split
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.darknet_data import data_entry, follow, is_data_file
from yolo3.io.files import has_file, numbered_lines, read_text, walk, without_suffix
from yolo3.io.image_sets import IMAGE_SUFFIXES, find_images, images_under, result_names, strip_image_suffix
from yolo3.structures.box_table import BoxTable


@dataclass(frozen=True)
class Labels:
    table: BoxTable
    path: Path | None = None
    image_folder: Path | None = None
    has_class_order: bool = False  # whether a class's number means something, as it does not in XML


def read_labels(
    path: Path, options: ReadOptions | None = None, split: Path | None = None, forced: str | None = None
) -> Labels:
    """`split` is a list of images, or the name of one in a VOC tree. `forced` names the format."""
    options = options or ReadOptions()
    if not path.exists():
        raise Yolo3Error(f"{path}: no such file or folder; give the labels as a folder or a file")
    if is_data_file(path):
        options = replace(options, classes=options.classes or data_entry(path, "names", options.encoding))
        path = follow(path, "valid", options.encoding)
    if options.images and not options.images.is_dir():
        raise Yolo3Error(f"{options.images}: is not a folder; --images names the folder of the images")
    path = descend(path, split) if path.is_dir() else path
    if split and not split.is_file() and (path / split).is_dir():  # labels/train and labels/val
        path, split = path / split, None
    if path.suffix.lower() in (".yaml", ".yml"):
        raise Yolo3Error(f"{path}: holds no boxes; give the labels folder, such as labels/val, and this as --classes")
    split = find_split(split, path) if split else None
    table, image_folder = (
        _read_folder(path, options, split, forced) if path.is_dir() else _read_file(path, options, forced)
    )
    image_folder = options.images or image_folder or image_folder_of(path) or options.nearby_images
    if image_folder and path.parent.name.lower() == "labels" and (image_folder / path.name).is_dir():
        image_folder /= path.name
    if table.format == "yolo" and path.is_dir() and image_folder:
        labelled, table = len(table.images), _with_background_images(table, images_under(image_folder))
        if not split and (unlabelled := table.images[labelled:]):
            table = table.warn(
                f"{counted(len(unlabelled), 'image')} without a label file count as having no objects"
                f" ({listed(unlabelled, 3)}); --split leaves images out."
            )
    if split:
        table = table.keep_images(images_in_split(split, table, options.encoding))

    has_class_order = table.format == "coco"
    if table.format != "coco" and is_numbered(table):
        by_position = table.format in ("yolo", "keras")
        names = class_list(path if path.is_dir() else path.parent, options) if by_position or options.classes else None
        if names and (by_position or not set(table.class_names) <= set(names)):
            table, has_class_order = name_classes(table, names, path), True
    return Labels(table, path, image_folder, has_class_order)


def holds_labels(path: Path, encoding: str) -> bool:
    """Whether the path is labels, and not just a list of image names."""
    if path.is_dir() or path.suffix.lower() == ".json":
        return True
    text = read_text(path, encoding) if path.is_file() else ""
    is_list = any(line.lower().endswith(IMAGE_SUFFIXES) for _, line in numbered_lines(text)[:1])
    return keras_lines.looks_like(text) or (is_list and _has_yolo_labels(path, encoding))


def _has_yolo_labels(image_list: Path, encoding: str) -> bool:
    with suppress(Yolo3Error):
        return bool(_read_darknet_list(image_list, ReadOptions(encoding=encoding)))
    return False


def _read_folder(
    folder: Path, options: ReadOptions, split: Path | None, forced: str | None
) -> tuple[BoxTable, Path | None]:
    files = walk(folder, [".xml", ".txt", ".json"])
    xml, json = ([file for file in files if file.lower().endswith(suffix)] for suffix in (".xml", ".json"))
    txt = box_files(files)
    if xml and forced in (None, "voc"):
        if split:  # a whole VOC year is slow to read for one split
            nothing = np.empty(0, np.int64)
            names = BoxTable([without_suffix(file) for file in xml], (), nothing, nothing, np.empty((0, 4)))
            xml = [xml[image] for image in images_in_split(split, names, options.encoding)]
        table = voc.read(folder, xml, options.encoding)
        if not forced and not split and len(txt) > len(xml):
            table = table.warn(
                f"Read {counted(len(xml), 'XML file')}, and passed over {len(txt):,} txt files beside them."
            )
        return table, None
    if (
        len(txt) == 1
        and forced in (None, "keras")
        and keras_lines.looks_like(read_text(folder / txt[0], options.encoding))
    ):
        return _read_file(folder / txt[0], options, "keras")
    if txt and forced in (None, "txt", "yolo"):
        return read_txt_files(folder, txt, False, forced, options), None
    if len(json) == 1 and forced in (None, "coco"):
        return coco.read_labels(folder / json[0], options.encoding), None
    if json and forced in (None, "coco"):
        raise Yolo3Error(f"{folder}: holds {counted(len(json), 'JSON file')} ({listed(json, 3)}); name one of them")
    raise Yolo3Error(f"{folder}: holds no {forced or 'XML, txt or JSON'} labels")


def _read_file(path: Path, options: ReadOptions, forced: str | None) -> tuple[BoxTable, Path | None]:
    kind = forced or {".json": "coco", ".xml": "voc"}.get(path.suffix.lower())
    if kind == "coco":
        return coco.read_labels(path, options.encoding), None
    if kind == "voc":
        return voc.read(path.parent, [path.name], options.encoding), None
    text = read_text(path, options.encoding)
    if kind == "keras" or (not kind and keras_lines.looks_like(text)):
        return keras_lines.read(path, text)
    if any(line.lower().endswith(IMAGE_SUFFIXES) for _, line in numbered_lines(text)[:2]):
        return _read_darknet_list(path, options)
    return read_txt_files(path.parent, [path.name], False, kind, options), None


def _read_darknet_list(path: Path, options: ReadOptions) -> tuple[BoxTable, Path]:
    """A list of images, each with a YOLO txt file beside it or in the labels folder."""
    images = find_images(path, options.encoding)
    wanted = [f"{strip_image_suffix(file)}.txt" for file in images.files]
    for folder in (images.folder, *label_places(images.folder)):
        if files := [file for file in wanted if has_file(folder, file)]:
            return _with_background_images(
                read_txt_files(folder, files, False, "yolo", options), images.files
            ), images.folder
    raise Yolo3Error(f"{path}: lists images, but none has a txt file of labels; a list of images goes in --split")


def _with_background_images(table: BoxTable, image_files: list[str]) -> BoxTable:
    """In YOLO's format an image without objects needs no file."""
    names = result_names(image_files)
    partners = pair_images(names, table)
    if max(partners, default=-1) < 0:
        return table
    return replace(table, images=[*table.images, *(name for name, at in zip(names, partners, strict=True) if at < 0)])

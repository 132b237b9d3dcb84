"""Finds out what kind of labels a path holds, and reads them."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yolo3.boxes import Indices
from yolo3.darknet_data import data_entry, follow, is_data_file
from yolo3.datasets import coco, keras_lines, voc
from yolo3.datasets.image_names import pair_images
from yolo3.datasets.reading import ReadOptions, box_files, class_list, is_numbered, name_classes, read_txt_files
from yolo3.detections import BoxTable
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.files import numbered_lines, read_text, walk, without_suffix
from yolo3.image_sets import IMAGE_SUFFIXES, find_images, images_under, result_names, strip_image_suffix

_LABEL_FOLDERS = ("annotations", "labels", "ground-truth")
_IMAGE_FOLDERS = ("jpegimages", "images", "images-optional")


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
        raise Yolo3Error(f"{options.images}: is not a folder; --images names the folder of the pictures")
    path = _descend(path, split) if path.is_dir() else path
    split = _find_split(split, path) if split else None
    table, image_folder = (
        _read_folder(path, options, split, forced) if path.is_dir() else _read_file(path, options, forced)
    )
    image_folder = options.images or image_folder or _image_folder_of(path) or options.nearby_images
    if table.format == "yolo" and path.is_dir() and image_folder:
        table = _with_background_images(table, images_under(image_folder))
    if split:
        table = table.keep_images(_images_in_split(split, table, options.encoding))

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


def labels_near(images: Path) -> Path:
    """The labels of an image folder: beside the images, or in a labels folder inside it or next to it."""
    if walk(images, [".xml"]):
        return images
    for candidate in _label_places(images):
        if candidate.is_dir():
            return candidate
    stems = set(result_names(images_under(images)))
    if any(without_suffix(file) in stems for file in walk(images, [".txt"])):
        return images
    if len(files := [*images.glob("*.json"), *images.parent.glob("instances*.json")]) == 1:
        return files[0]
    raise Yolo3Error(f"{images}: has no labels beside the images or in an Annotations folder; give --ground-truth")


def _label_places(images: Path) -> list[Path]:
    """`JPEGImages` has `Annotations` next to it, and `images/val` has `labels/val`."""
    places = [_child(images, _LABEL_FOLDERS), _child(images.parent, _LABEL_FOLDERS)]
    if images.parent.name.lower() in _IMAGE_FOLDERS and (root := _child(images.parent.parent, _LABEL_FOLDERS)):
        places += [root / images.name, root]
    return [place for place in places if place]


def _child(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of these subfolders that exists, in any letter case."""
    spellings = (spelling for name in names for spelling in (name, name.title(), name.replace("jpegi", "JPEGI")))
    return next(filter(Path.is_dir, (folder / spelling for spelling in spellings)), None)


def _descend(folder: Path, split: Path | None) -> Path:
    """From the root of a data set to its labels."""
    if inner := _child(folder, _LABEL_FOLDERS):
        return inner
    years = sorted([*folder.glob("VOC*/Annotations"), *folder.glob("VOCdevkit/VOC*/Annotations")])
    if split and len(years) > 1:
        years = [year for year in years if year.parent.resolve() in split.resolve().parents] or years
    if len(years) > 1:
        raise Yolo3Error(f"{folder}: holds {listed(year.parent.name for year in years)}; name one of them")
    return years[0] if years else folder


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
            xml = [xml[image] for image in _images_in_split(split, names, options.encoding)]
        return voc.read(folder, xml, options.encoding), None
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
    for folder in (images.folder, *_label_places(images.folder)):
        if files := [file for file in wanted if (folder / file).is_file()]:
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


def _image_folder_of(path: Path) -> Path | None:
    folder = (path if path.is_dir() else path.parent).absolute()
    if any(entry.name.lower().endswith(IMAGE_SUFFIXES) for entry in folder.iterdir()):
        return folder
    if folder.parent.name.lower() in _LABEL_FOLDERS and (root := _child(folder.parent.parent, _IMAGE_FOLDERS)):
        return root / folder.name if (root / folder.name).is_dir() else root
    year = (path.stem.rpartition("_")[2],) if path.is_file() else ()  # instances_val2017.json goes with val2017/
    return _child(folder, _IMAGE_FOLDERS) or _child(folder.parent, (*year, *_IMAGE_FOLDERS))


def _find_split(split: Path, labels: Path) -> Path:
    lists = labels.absolute().parent / "ImageSets" / "Main"
    for candidate in (split, lists / split, lists / f"{split}.txt"):
        if candidate.is_file():
            return candidate
    raise Yolo3Error(f"{split}: no such split; give a file with one image a line, or the name of one in {lists}")


def _images_in_split(split: Path, table: BoxTable, encoding: str) -> Indices:
    # VOC's lists for one class have a flag after each name.
    lines = {re.sub(r"\s+(-1|0|1)$", "", line): number for number, line in numbered_lines(read_text(split, encoding))}
    names = [line.strip('"').replace("\\", "/") for line in lines]
    partners = pair_images(names, table, by_number=table.format == "coco")
    if not names:
        raise Yolo3Error(f"{split}: lists no images")
    if unknown := [(line, number) for (line, number), at in zip(lines.items(), partners, strict=True) if at < 0]:
        raise Yolo3Error(
            f"{split}:{unknown[0][1]}: there are no labels for {unknown[0][0]!r}"
            f" ({len(unknown)} of the {len(names)} listed images have none); is it this data set's split?"
        )
    return np.unique(partners)

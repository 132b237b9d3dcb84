"""Finds the lists, and the folders of images, that declare a data set's splits."""

import os
import re
from dataclasses import replace
from pathlib import Path

from yolo3.datasets.formats.record import HEAD_BYTES, ReadOptions
from yolo3.datasets.layout import Layout
from yolo3.datasets.places import IMAGE_FOLDERS, LABEL_FOLDERS, children, split_folders
from yolo3.datasets.recognition import format_of_file, is_image_list
from yolo3.datasets.split_names import SPELLINGS, split_name, split_of_folder
from yolo3.io.files import has_file, numbered_lines, read_head, walk
from yolo3.io.image_sets import images_under
from yolo3.io.listed_paths import locate_listed, plain_path

_MAY_BE_A_LIST = re.compile(r"(?i)(train|val|test)\D*(20\d\d)?\.txt$")


def with_split_lists(layout: Layout) -> Layout:
    """Adds the splits that lists declare, and those that only the images' folders do."""
    source, options, is_folder = layout.sources[0], layout.options, layout.path.is_dir()
    if source.images or (source.split and not is_folder):  # it is one split already
        return layout
    folder = plain_path(layout.path if is_folder else layout.path.parent)
    root = folder.parent if folder.name.lower() in (*LABEL_FOLDERS, *IMAGE_FOLDERS) else folder
    list_folder = next(filter(Path.is_dir, (place / "ImageSets/Main" for place in (folder, folder.parent))), None)

    lists: dict[str, Path] = {}
    image_roots = children(root, IMAGE_FOLDERS)
    if is_folder and not image_roots:
        image_roots = [root]
    if options.images:
        image_roots = [] if source.split and not layout.outer_splits else [options.images]
    for images in image_roots:
        folders = {name: place for name, place in split_folders(images).items() if images_under(place)}
        if len(folders) > 1:
            lists |= folders
    # Darknet keeps its lists in `data`, above the labels in `data/obj`.
    for name, path in _lists_in(root.parent, options).items():
        if is_folder and _leads_into(path, root):
            lists[name] = path
    places = [place for place in plain_path(source.folder / source.files[0]).parents if root in place.parents]
    places.append(root)
    if list_folder:
        places.append(list_folder)
    for place in places:
        lists |= _lists_in(place, options)
    lists = {name: path for name, path in lists.items() if name not in layout.outer_splits}
    return replace(layout, lists=lists, list_folder=list_folder)


def _lists_in(folder: Path, options: ReadOptions) -> dict[str, Path]:
    """`val.txt`, or a list of image files with a name such as `autosplit_val.txt`."""
    lists = {}
    names = walk(folder, [".txt"], recursive=False) if os.access(folder, os.R_OK) else []
    for name in sorted(filter(_MAY_BE_A_LIST.search, names), key=len, reverse=True):
        stem, path = name[:-4].lower(), folder / name
        head = read_head(path, HEAD_BYTES, options.encoding)
        if stem in (*SPELLINGS, "trainval") and head.strip() and not format_of_file(path, options):
            lists[split_name(stem)] = path
        elif split_of_folder(stem) and is_image_list(head):
            lists[split_of_folder(stem)] = path
    return lists


def _leads_into(image_list: Path, folder: Path) -> bool:
    first = [locate_listed(line, image_list) for _, line in numbered_lines(read_head(image_list, HEAD_BYTES))[:1]]
    return any(Path(path).is_relative_to(folder) and has_file(folder, path) for path in first)

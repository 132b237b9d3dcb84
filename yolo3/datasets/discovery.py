"""From the path that a user gives to the `Layout` of that data set."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from yolo3.datasets.descriptions import Description, description_in, has_keypoints, is_description, read_description
from yolo3.datasets.formats.record import HEAD_BYTES, ReadOptions
from yolo3.datasets.label_search import guessed_sources, sources_in, sources_near
from yolo3.datasets.layout import Layout
from yolo3.datasets.listed_labels import source_of_images
from yolo3.datasets.places import IMAGE_FOLDERS, LABEL_FOLDERS, children, split_folders, voc_year
from yolo3.datasets.recognition import format_of_file, guess_format, is_image_list
from yolo3.datasets.sources import Source
from yolo3.datasets.split_names import SPELLINGS, split_name, split_of_folder, split_of_path
from yolo3.errors import Yolo3Error
from yolo3.io.files import PathLike, has_file, numbered_lines, read_head, walk
from yolo3.io.image_sets import ImageSet, find_images, images_under
from yolo3.io.listed_paths import locate_listed, plain_path, short_path

_MAY_BE_A_LIST = re.compile(r"(?i)(train|val|test)\D*(20\d\d)?\.txt$")


def find_layout(path: Path, options: ReadOptions, split: PathLike | None = None) -> Layout:
    """`split` only helps to choose among VOC's years."""
    if not path.exists():
        raise Yolo3Error(f"{path}: no such file or folder; give the labels as a folder or a file")
    if options.images and not options.images.is_dir():
        raise Yolo3Error(f"{options.images}: is not a folder; --images names the folder of the images")
    if is_description(path):
        return replace(_described(path, read_description(path, options.encoding), options), is_described=True)
    if path.is_dir():
        return _described_inside(path, options) or undescribed_layout(
            voc_year(path, Path(split) if split else None), options
        )
    return undescribed_layout(path, options)


def layout_near(images: Path, options: ReadOptions) -> Layout:
    """The data set that a folder of images belongs to, or that it holds."""
    if layout := _described_inside(images, options):
        return layout
    root = voc_year(images)
    if not (sources := sources_near(root, options)):
        raise Yolo3Error(
            f"{short_path(images)}: has no labels beside the images or in a folder near them; give --ground-truth"
        )
    return _with_lists(
        Layout(
            path=root, sources=sources, options=replace(options, likely_images=images, keypoints=has_keypoints(images))
        )
    )


def _described_inside(folder: Path, options: ReadOptions) -> Layout | None:
    if not (path := description_in(folder)):
        return None
    description = read_description(path, options.encoding)
    if not description.splits or (options.format not in (None, "yolo") and not description.labels):
        return None
    return _described(path, description, options)


def undescribed_layout(path: Path, options: ReadOptions) -> Layout:
    """What the files themselves say, without a `data.yaml` or `.data` file."""
    options = replace(options, keypoints=has_keypoints(path))
    if not path.is_dir():
        return _with_lists(Layout(path=path, sources=[_file_source(path, options)], options=options))
    sources = sources_in(path, options)
    if not sources and images_under(path) and (sources := sources_near(path, options)):
        options = replace(options, likely_images=path)
    if not (sources := sources or guessed_sources(path, options)):
        raise Yolo3Error(f"{path}: holds no {options.format or 'XML, txt, JSON or CSV'} labels")
    return _with_lists(Layout(path=path, sources=sources, options=options))


def _file_source(path: Path, options: ReadOptions) -> Source:
    name = options.format or format_of_file(path, options)
    if name in (None, "yolo", "txt") and is_image_list(read_head(path, HEAD_BYTES, options.encoding)):
        source = source_of_images(find_images(path, options.encoding))
        return source if source.files else replace(source, folder=path)
    name = name or guess_format(path)
    return Source(format=name, folder=path.parent, files=[path.name], split=split_of_path(path), is_whole=False)


def _with_lists(layout: Layout) -> Layout:
    """Adds the splits that lists declare, and those that only the images' folders do."""
    source, options, is_folder = layout.sources[0], layout.options, layout.path.is_dir()
    if source.images or (source.split and not is_folder):  # it is one split already
        return layout
    folder = plain_path(layout.path if is_folder else layout.path.parent)
    root = folder.parent if folder.name.lower() in (*LABEL_FOLDERS, *IMAGE_FOLDERS) else folder
    list_folder = next(filter(Path.is_dir, (place / "ImageSets/Main" for place in (folder, folder.parent))), None)

    lists: dict[str, Path] = {}
    image_roots = children(root, IMAGE_FOLDERS) or [root] * is_folder
    if options.images:
        image_roots = [] if source.split and not layout.outer_splits else [options.images]
    for images in image_roots:
        folders = {name: place for name, place in split_folders(images).items() if images_under(place)}
        lists |= folders if len(folders) > 1 else {}
    # Darknet keeps its lists in `data`, above the labels in `data/obj`.
    lists |= {
        name: path for name, path in _lists_in(root.parent, options).items() if is_folder and _leads_into(path, root)
    }
    on_the_way = [place for place in plain_path(source.folder / source.files[0]).parents if root in place.parents]
    for place in (*on_the_way, root, *filter(None, [list_folder])):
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


def _described(path: Path, description: Description, options: ReadOptions) -> Layout:
    if not description.splits:
        hint = f"{path}: names no train, val or test images; give the labels folder, and this file as --classes"
        raise Yolo3Error(next(iter(description.missing.values()), hint))
    if description.labels:
        return _lists_over_labels(path, description, options)
    sources = []
    for split, entries in description.splits.items():
        found = [source for entry in entries for source in _entry_sources(entry, options)]
        for number, source in enumerate(found, 1):
            prefix = f"{split}/{number}/" if len(found) > 1 else f"{split}/"
            sources.append(replace(source, split=split, prefix=prefix, class_list=description.class_list))
    if not sources:
        raise Yolo3Error(f"{path}: its splits hold no images")
    options = replace(options, keypoints=description.keypoints)
    return Layout(path=path, sources=sources, options=options, missing=description.missing)


def _entry_sources(entry: Path, options: ReadOptions) -> Sequence[Source]:
    if not entry.is_dir():
        return [_file_source(entry, options)] if read_head(entry, 100).strip() else []
    if not (files := images_under(entry)):
        return sources_near(entry, options)  # labels that were exported without their images
    source = source_of_images(ImageSet(entry, files), is_whole_folder=True)
    others = [] if source.files else [each for each in sources_near(entry, options) if each.format != "yolo"]
    return [replace(others[0], images=source.images)] if len(others) == 1 and others[0].split else [source]


def _lists_over_labels(path: Path, description: Description, options: ReadOptions) -> Layout:
    """What `labels split` writes."""
    assert description.labels
    defaults = ReadOptions()
    stated = {
        key: value for key, value in description.reading.items() if getattr(options, key) == getattr(defaults, key)
    }
    options = replace(options, **stated)
    if not os.path.exists(description.labels):  # noqa: PTH110
        raise Yolo3Error(f"{path}: its labels are no longer in {description.labels}")
    inner = read_description(description.labels, options.encoding) if is_description(description.labels) else None
    if inner and inner.labels:
        raise Yolo3Error(f"{path}: `labels` must name the labels themselves, not another set of lists")
    labels = (
        _described(description.labels, inner, options) if inner else undescribed_layout(description.labels, options)
    )
    sources = [
        replace(source, split="", class_list=source.class_list or description.class_list) for source in labels.sources
    ]
    lists = {split: entries[0] for split, entries in description.splits.items()}
    return replace(labels, sources=sources, lists=lists, list_folder=None, missing=description.missing)

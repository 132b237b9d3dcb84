"""From the path that a user gives to the `Layout` of that data set."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from yolo3.datasets.descriptions import Description, description_in, has_keypoints, is_description, read_description
from yolo3.datasets.formats.record import HEAD_BYTES, ReadOptions
from yolo3.datasets.label_search import guessed_sources, sources_in, sources_near
from yolo3.datasets.layout import Layout
from yolo3.datasets.list_search import with_split_lists
from yolo3.datasets.listed_labels import source_of_images
from yolo3.datasets.places import voc_year
from yolo3.datasets.recognition import format_of_file, guess_format, is_image_list
from yolo3.datasets.sources import Source
from yolo3.datasets.split_names import split_of_path
from yolo3.errors import Yolo3Error
from yolo3.io.files import PathLike, read_head
from yolo3.io.image_sets import ImageSet, find_images, images_under
from yolo3.io.listed_paths import short_path


def find_layout(path: Path, options: ReadOptions, split: PathLike | None = None) -> Layout:
    """`split` only helps to choose among VOC's years."""
    if not path.exists():
        raise Yolo3Error(f"{path}: no such file or folder; give the labels as a folder or a file")
    if options.images and not options.images.is_dir():
        raise Yolo3Error(f"{options.images}: is not a folder; `images` names the folder of the images")
    if is_description(path):
        return replace(_described(path, read_description(path, options.encoding), options), is_described=True)
    if path.is_dir():
        if layout := _described_inside(path, options):
            return layout
        path = voc_year(path, Path(split) if split else None)
    return undescribed_layout(path, options)


def layout_near(images: Path, options: ReadOptions) -> Layout:
    """The data set that a folder of images belongs to, or that it holds."""
    if layout := _described_inside(images, options):
        return layout
    root = voc_year(images)
    if not (sources := sources_near(root, options)):
        raise Yolo3Error(
            f"{short_path(images)}: has no labels beside the images or in a folder near them; give `ground_truth`"
        )
    options = replace(options, likely_images=images, keypoints=has_keypoints(images))
    return with_split_lists(Layout(path=root, sources=sources, options=options))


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
        return with_split_lists(Layout(path=path, sources=[_file_source(path, options)], options=options))
    sources = sources_in(path, options)
    if not sources and images_under(path) and (sources := sources_near(path, options)):
        options = replace(options, likely_images=path)
    if not (sources := sources or guessed_sources(path, options)):
        raise Yolo3Error(f"{path}: holds no {options.format or 'XML, txt, JSON or CSV'} labels")
    return with_split_lists(Layout(path=path, sources=sources, options=options))


def _file_source(path: Path, options: ReadOptions) -> Source:
    name = options.format or format_of_file(path, options)
    if name in (None, "yolo", "txt") and is_image_list(read_head(path, HEAD_BYTES, options.encoding)):
        source = source_of_images(find_images(path, options.encoding))
        return source if source.files else replace(source, folder=path)
    name = name or guess_format(path)
    return Source(format=name, folder=path.parent, files=[path.name], split=split_of_path(path), is_whole=False)


def _described(path: Path, description: Description, options: ReadOptions) -> Layout:
    if not description.splits:
        hint = f"{path}: names no train, val or test images; give the labels folder, and this file as `classes`"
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
    if inner:
        labels = _described(description.labels, inner, options)
    else:
        labels = undescribed_layout(description.labels, options)
    sources = [
        replace(source, split="", class_list=source.class_list or description.class_list) for source in labels.sources
    ]
    lists = {split: entries[0] for split, entries in description.splits.items()}
    return replace(labels, sources=sources, lists=lists, list_folder=None, missing=description.missing)

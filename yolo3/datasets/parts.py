"""`Part`: the labels that were read from one `Source`, and their image files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from yolo3.datasets.class_naming import with_class_names
from yolo3.datasets.formats import label_format
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.image_names import loose_stem, pair_images
from yolo3.datasets.places import subfolders
from yolo3.datasets.recognition import unedited_drafts
from yolo3.datasets.sources import Source
from yolo3.datasets.split_names import other_splits, split_of_path
from yolo3.errors import Yolo3Error, counted
from yolo3.io.files import has_file, walk, without_suffix
from yolo3.io.image_sets import ImageSet, images_under, result_names
from yolo3.io.listed_paths import plain_path, short_path
from yolo3.structures.box_table import BoxTable


class Located(NamedTuple):
    folder: Path | None
    paths: list[Path | None]  # for each of the table's images
    unlabelled: list[str]  # the folder's other images


@dataclass(eq=False)
class Part:
    table: BoxTable
    options: ReadOptions
    source: Source | None = None  # None for a table that was made in memory
    labelled_images: int | None = None  # the later images have no label file, which in YOLO's format means no objects
    class_conflict: str = ""

    @cached_property
    def located(self) -> Located:
        """The images, from the first folder that has them all or else the one that has most."""
        best, most = Located(self.options.images, [None] * len(self.table.images), []), -1
        for images in self._candidates():
            paths: list[Path | None] = [None] * len(self.table.images)
            unlabelled = []
            for file, partner in zip(images.files, pair_images(result_names(images.files), self.table), strict=True):
                if partner < 0:
                    unlabelled.append(file)
                else:
                    paths[partner] = images.folder / file
            found = len(images.files) - len(unlabelled)
            if images.files and found > most:
                best, most = Located(images.folder, paths, unlabelled if found else []), found
            if found == len(paths):
                break
        if self.source and self.source.images:  # a list may name files that are not there
            return best._replace(paths=[path if path and os.path.isfile(path) else None for path in best.paths])  # noqa: PTH113
        return best._replace(unlabelled=[]) if self._shares_folder(best) else best

    def _candidates(self) -> Iterator[ImageSet]:
        source, options, table = self.source, self.options, self.table
        if source and source.images and (not options.images or has_file(source.images.folder, source.images.files[0])):
            yield source.images
            return
        folders = source.image_folders(options) if source else [options.images or options.likely_images]
        if source and not options.images:
            # The image folder that a label file states may be out of date, or be the root of a whole disk.
            first = next(iter(table.image_files or ()), "")
            stated = table.image_folder, source.folder, plain_path(source.folder).parent
            has_first = [folder for folder in stated if folder and has_file(folder, first)]
            folders = [*has_first[:1], *folders] if table.image_folder in has_first else [*folders, *has_first[:1]]
        for folder in dict.fromkeys(folders):
            if folder and folder.is_dir():
                others = source.inner_parts if source else ()
                yield ImageSet(folder, [file for file in images_under(folder) if not file.startswith(others)])

    def _shares_folder(self, located: Located) -> bool:
        """Whether the other images belong to other splits, as with `labels/val` beside one flat `images`."""
        source = self.source
        if not source or not located.folder or not located.unlabelled:
            return False
        if source.split and split_of_path(located.folder) == source.split:
            return False
        siblings = subfolders(source.folder.parent) if source.prefix else other_splits(source.folder)
        suffix = label_format(source.format).suffix
        labelled = {loose_stem(without_suffix(file)) for folder in siblings for file in walk(folder, [suffix])}
        return not labelled.isdisjoint(map(loose_stem, located.unlabelled))


def read_part(source: Source, options: ReadOptions) -> Part:
    if not source.files:
        raise Yolo3Error(f"{short_path(source.folder)}: has no labels; a list of images goes in `split`")
    kind = label_format(source.format)
    table = kind.read(source.folder, source.files, options)
    table = replace(table, format=source.format).warn(*source.warnings, *_about_drafts(source))
    table, conflict = with_class_names(table, source, options)
    part = Part(table, options, source, class_conflict=conflict)
    return _with_background_images(part) if kind.missing_file_means_empty and source.is_whole else part


def _about_drafts(source: Source) -> Iterator[str]:
    if drafts := unedited_drafts(source.folder, source.files):
        yield f"The labels include {counted(drafts, 'file')} of a model's detections that nobody has corrected."


def _with_background_images(part: Part) -> Part:
    folder, paths, unlabelled = part.located
    if not folder or not unlabelled:
        return part
    table, names = part.table, result_names(unlabelled)
    flat = [name.rpartition("/")[2] for name in names]
    if not any("/" in name for name in table.images) and len({*table.images, *flat}) == len(paths) + len(flat):
        names = flat  # as flat as the labels' names, so that all pair alike
    added = replace(part, table=replace(table, images=[*table.images, *names]), labelled_images=len(paths))
    added.located = Located(folder, [*paths, *(folder / file for file in unlabelled)], [])
    return added

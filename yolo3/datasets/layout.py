"""`Layout`: where a data set's parts and splits lie, so that a command reads only the split that it needs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.formats import label_format
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.image_names import loose_stem
from yolo3.datasets.parts import read_part
from yolo3.datasets.sources import Source
from yolo3.datasets.split_lists import SplitList
from yolo3.datasets.split_names import SPLITS, are_splits, first_split, split_name, split_of_path
from yolo3.errors import Yolo3Error, listed
from yolo3.io.files import PathLike, without_suffix
from yolo3.io.image_sets import images_under, result_names
from yolo3.io.listed_paths import short_path
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Indices


@dataclass(frozen=True, kw_only=True)
class Layout:
    path: Path
    sources: Sequence[Source]
    options: ReadOptions
    lists: Mapping[str, Path] = field(default_factory=dict)  # splits that a list, or a folder of images, chooses
    list_folder: Path | None = None  # where more lists can be found by name
    missing: Mapping[str, str] = field(default_factory=dict)  # for each declared split that is not there, a message
    is_described: bool = False  # whether the user named its data.yaml or .data file

    @property
    def outer_splits(self) -> list[str]:
        """Those that folders, lists and file names declare, which are known without reading a label."""
        names = {source.split for source in self.sources if source.prefix and source.split} | set(self.lists)
        return [name for name in (*SPLITS, "trainval") if name in names]

    @property
    def splits(self) -> list[str]:
        """Also those inside one file of labels, such as a CVAT project's subsets."""
        is_one_file = len(self.sources) == 1 and self.sources[0].path != self.sources[0].folder
        return self.outer_splits or (list(self._whole.splits) if is_one_file else [])

    @property
    def training_split(self) -> str | None:
        return next((name for name in ("train", "trainval") if name in self.splits or name in self.missing), None)

    @property
    def scoring_split(self) -> str | None:
        """What Darknet and Ultralytics score when they are given this file."""
        return next((name for name in ("val", "test") if self.is_described and name in self.splits), None)

    def has_labels(self, split: str) -> bool:
        return split in self.splits and all(source.files for source in self._sources_of(split))

    def read(self, split: PathLike | None = None, strict: bool = True) -> Dataset:
        """`split` is a name, or a list of images. Unless it is `strict`, a list may name images without labels."""
        if split is None:
            return self._whole
        if own := self._sources_of(split):
            return replace(self._read(own), split=split_name(str(split)))
        if (path := self._list_of(split)) is None:
            return self._read_folder(str(split))
        chosen = SplitList(path, self.options.encoding)
        data = self._read(_narrowed(self._labelled, chosen.stems))
        images, warnings = (np.empty(0, np.int64), []) if strict else chosen.choose_known(data)
        data = data.keep_images(images if len(images) else chosen.choose(data))
        table = data.table.warn(*warnings)
        return replace(data, table=table, split=split_name(str(split)))

    def images(self, split: PathLike, strict: bool = True) -> list[Path]:
        """A split's image files, with or without labels. Where folders or lists tell, no label is read.

        Unless it is `strict`, listed images that are not there are skipped.
        """
        if own := self._sources_of(split):
            return [path for source in own for path in self._images_of(source, strict)]
        path = self._list_of(split)
        if path and path.is_dir():
            return [path / file for file in images_under(path)]
        if path and len(self.sources) == 1:
            folders = [self.sources[0].images.folder] if self.sources[0].images else []
            for folder in folders or self.sources[0].image_folders(self.options):
                if paths := images_in_list(folder, path, self.options.encoding, strict):
                    return paths
        if path and not strict:
            return _paths(self._whole[str(split)], strict) if str(split) in self._whole else []
        return _paths(self.read(split), strict)

    def _images_of(self, source: Source, strict: bool) -> list[Path]:
        if source.images:
            return [source.images.folder / file for file in source.images.files]
        for folder in source.image_folders(self.options):
            if split_of_path(folder) == source.split and (files := images_under(folder)):
                return [folder / file for file in files]
        return _paths(self._read([source]), strict)

    @property
    def _labelled(self) -> list[Source]:
        return [source for source in self.sources if source.files] or list(self.sources[:1])

    def _read(self, sources: Sequence[Source]) -> Dataset:
        return Dataset.from_parts([read_part(source, self.options) for source in sources])

    @cached_property
    def _whole(self) -> Dataset:
        data = self._read(self._labelled)
        owners = np.repeat([source.split for source in data.sources], [len(part.table.images) for part in data.parts])
        splits, warnings = {}, []
        for name in self.outer_splits:
            if name in self.lists:
                splits[name], more = SplitList(self.lists[name], self.options.encoding).choose_known(data)
                warnings += more
            else:
                splits[name] = np.flatnonzero(owners == name)
        warnings += [f"No labels for {short_path(source.folder)}." for source in self.sources if not source.files]
        table = data.table.warn(*warnings)
        splits = splits or _by_folder(table)
        return replace(data, table=table, splits={name: images for name, images in splits.items() if len(images)})

    def _read_folder(self, name: str) -> Dataset:
        """A split that is only a folder in the images' names."""
        if split_name(name) in self.missing:
            raise Yolo3Error(self.missing[split_name(name)])
        data, wanted = self._whole, split_name(name.strip("/"))
        if wanted in data:
            return data[wanted]
        if wanted == "trainval" and "train" in data:
            kept = np.union1d(data.splits["train"], data.splits.get("val", data.splits["train"]))
        else:
            kept = np.flatnonzero([wanted in map(split_name, image.split("/")[:-1]) for image in data.table.images])
        if not len(kept):
            known = f"one of {listed(self.splits)}, or " if self.splits else ""
            raise Yolo3Error(
                f"{short_path(self.path)}: has no split {name!r}; give {known}a file with one image a line"
            )
        return replace(data.keep_images(kept), split=wanted)

    def _sources_of(self, split: PathLike) -> list[Source]:
        if os.path.isfile(split) or split_name(str(split)) in self.lists:  # noqa: PTH113
            return []
        by_folder = [source for source in self.sources if source.prefix == f"{split}/"]
        return by_folder or [source for source in self.sources if source.split == split_name(str(split))]

    def _list_of(self, split: PathLike) -> Path | None:
        if os.path.isfile(split):  # noqa: PTH113
            return Path(split)
        declared = self.lists.get(split_name(str(split)))
        named = [self.list_folder / split, self.list_folder / f"{split}.txt"] if self.list_folder else []
        return declared or next(filter(os.path.isfile, named), None)


def _paths(data: Dataset, strict: bool) -> list[Path]:
    return data.require_images() if strict else [path for path in data.image_paths if path]


def _narrowed(sources: Sequence[Source], stems: set[str]) -> list[Source]:
    """Only the label files of the listed images, because a whole VOC year is slow to read for one split."""
    if len(sources) > 1 or not sources[0].files:
        return list(sources)
    source, kind = sources[0], label_format(sources[0].format)
    if kind.file_name or kind.missing_file_means_empty:
        return [source]
    files = [file for file in source.files if loose_stem(without_suffix(file)) in stems]
    return [replace(source, files=files or source.files[:1], is_whole=False)]


def _by_folder(table: BoxTable) -> dict[str, Indices]:
    """The splits of one file that holds several, such as a CVAT project's."""
    folders = [name.rpartition("/")[0] for name in table.images]
    by_folder = {folder: first_split(folder.split("/")[::-1]) for folder in set(folders)}
    if not are_splits(by_folder.values()):
        return {}
    splits = np.array([by_folder[folder] for folder in folders])
    return {name: np.flatnonzero(splits == name) for name in SPLITS}


def images_in_list(folder: Path, split_list: Path, encoding: str, strict: bool = True) -> list[Path]:
    """The folder's images that a list names, or none if it names none of them."""
    files = images_under(folder)
    data = Dataset.from_table(BoxTable.without_boxes(result_names(files)))
    data = replace(data, known_paths=[folder / file for file in files])
    chosen = SplitList(split_list, encoding)
    if max(chosen.partners(data), default=0) < 0:
        return []
    images = chosen.choose(data, "files") if strict else chosen.choose_known(data)[0]
    return [folder / files[image] for image in images.tolist()]

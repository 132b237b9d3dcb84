"""`Dataset`: images, their boxes, class names and splits, with a record of where each came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from yolo3.datasets.formats import LABEL_FORMATS, label_format
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.merging import merge_tables
from yolo3.datasets.parts import Part
from yolo3.datasets.sources import Source
from yolo3.datasets.split_names import split_name
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.listed_paths import real_paths, short_path
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles, Indices


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `load_dataset` returns. `len(data)` counts the images. `data["val"]` is a split, with all classes.

    Attributes:
        table: The labels, as a `BoxTable`.
        splits: Each split's name, with the positions of its images.
    """

    table: BoxTable
    parts: tuple[Part, ...]
    positions: Indices  # of each image, among all the parts' images
    splits: Mapping[str, Indices] = field(default_factory=dict)
    split: str = ""  # the name or list that chose these images, if any
    known_paths: list[Path | None] | None = None  # take the place of a search
    origin: Path | None = None  # what `load_dataset` was given

    @classmethod
    def from_parts(cls, parts: Sequence[Part]) -> Dataset:
        prefixes = [part.source.prefix if part.source else "" for part in parts]
        table = merge_tables([part.table for part in parts], prefixes) if len(parts) > 1 else parts[0].table
        return cls(table, tuple(parts), np.arange(len(table.images)))

    @classmethod
    def from_table(cls, table: BoxTable, images: Path | None = None) -> Dataset:
        """`images` is the folder that holds the table's images."""
        table = replace(table, has_class_order=True) if table.format == "table" else table
        return cls.from_parts([Part(table, ReadOptions(images=images))])

    @property
    def class_names(self) -> list[str]:
        """In the order of their ids."""
        return list(self.table.class_names)

    @property
    def sources(self) -> list[Source]:
        return [part.source for part in self.parts if part.source]

    @property
    def path(self) -> Path | None:
        """Of the labels, or of the first split's."""
        return self.sources[0].path if self.sources else None

    def __len__(self) -> int:
        return len(self.table.images)

    def __contains__(self, split: str) -> bool:
        return split_name(split) in self.splits

    def __getitem__(self, split: str) -> Dataset:
        if not isinstance(split, str) or split not in self:
            raise Yolo3Error(f"{self}: has no split {split!r}; its splits are {listed(self.splits) or 'none'}")
        return replace(self.keep_images(self.splits[split_name(split)]), split=split_name(split))

    def __str__(self) -> str:
        used = [part.source.path for part, _ in self._by_part() if part.source]
        split = f", split {self.split}" if self.split else ""
        return f"{listed(map(short_path, dict.fromkeys(used))) or 'a table'} ({self.table.format}{split})"

    def __repr__(self) -> str:
        splits = "".join(f", {len(images):,} in {name}" for name, images in self.splits.items())
        return f"<Dataset {self}: {counted(len(self.class_names), 'class')}, {counted(len(self), 'image')}{splits}>"

    def keep_images(self, kept: Indices) -> Dataset:
        """Just these images, in this order."""
        splits = {name: np.flatnonzero(np.isin(kept, images)) for name, images in self.splits.items()}
        return replace(
            self,
            table=self.table.keep_images(kept),
            positions=self.positions[kept],
            splits={name: images for name, images in splits.items() if len(images)},
            known_paths=self.known_paths and [self.known_paths[image] for image in kept.tolist()],
        )

    def _by_part(self) -> Iterator[tuple[Part, Indices]]:
        """The parts that still have images here, each with its own numbers for those."""
        start = 0
        for part in self.parts:
            own = self.positions[(self.positions >= start) & (self.positions < start + len(part.table.images))]
            if len(own):
                yield part, own - start
            start += len(part.table.images)

    @cached_property
    def image_paths(self) -> list[Path | None]:
        """Each image's file, or None where it was not found."""
        if self.known_paths is not None:
            return self.known_paths
        paths = [path for part in self.parts for path in part.located.paths]
        return [paths[position] for position in self.positions.tolist()]

    @property
    def image_folders(self) -> list[Path]:
        return [part.located.folder for part, _ in self._by_part() if part.located.folder]

    def require_images(self) -> list[Path]:
        if lost := [name for name, path in zip(self.table.images, self.image_paths, strict=True) if not path]:
            raise Yolo3Error(
                f"found no file for {counted(len(lost), 'labelled image')} ({listed(lost, 3)}); give `images`"
            )
        return [path for path in self.image_paths if path]

    def positions_of(self, files: list[Path] | list[str]) -> list[int]:
        """For each file, the image that is that very file, or -1."""
        own = {image: path for image, path in enumerate(self.image_paths) if path}
        by_path = dict(zip(reversed(real_paths(list(own.values()))), reversed(own), strict=True))
        return [by_path.get(path, -1) for path in real_paths(files)]

    @property
    def background_images(self) -> list[str]:
        """Those that have no label file, where the format takes that to mean no objects."""
        return [
            part.table.images[image]
            for part, own in self._by_part()
            if part.labelled_images is not None
            for image in own[own >= part.labelled_images].tolist()
        ]

    @property
    def unlabelled_files(self) -> list[str]:
        """Images that lie among these but have no label file, and so are not in the data set."""
        if self.table.format not in LABEL_FORMATS or label_format(self.table.format).file_name:
            return []
        whole = [part for part, own in self._by_part() if len(own) == len(part.table.images)]
        return [file for part in whole if part.source and part.source.is_whole for file in part.located.unlabelled]

    @property
    def class_conflicts(self) -> list[str]:
        return list(dict.fromkeys(part.class_conflict for part in self.parts if part.class_conflict))

    @property
    def warnings(self) -> list[str]:
        """What the readers left out or assumed."""
        found = [*self.table.warnings]
        found += [f"{conflict}. Each folder is read with its own list." for conflict in self.class_conflicts]
        if empty := self.background_images:
            found.append(
                f"No label file for {counted(len(empty), 'image')} ({listed(empty, 3)}): taken to have no objects."
            )
        return found

    def image_sizes(self, why: str, needed: Indices | None = None) -> Doubles:
        """Every image's width and height, or at least the `needed` ones'. Unknown sizes are read from the files."""
        table = self.table
        sizes = np.zeros((len(self), 2)) if table.image_sizes is None else table.image_sizes.copy()
        unknown = np.flatnonzero(sizes.min(axis=1) <= 0)
        if not len(unknown):
            return sizes

        from yolo3.io.images import read_size

        for image in unknown.tolist():
            if path := self.image_paths[image]:
                sizes[image] = read_size(path)[:2]
        wanted = unknown if needed is None else np.intersect1d(unknown, needed)
        if lost := [table.images[image] for image in wanted.tolist() if not self.image_paths[image]]:
            raise Yolo3Error(
                f"{why} needs the size of {counted(len(lost), 'image')} ({listed(lost, 3)}); give `images`"
            )
        return sizes

    def with_image_sizes(self, why: str, needed: Indices | None = None) -> Dataset:
        return replace(self, table=replace(self.table, image_sizes=self.image_sizes(why, needed)))

    def in_pixels(self, why: str) -> Dataset:
        if not self.table.normalised:
            return self
        sizes = self.image_sizes(why, needed=self.table.image_ids)
        return replace(self, table=replace(self.table.in_pixels(sizes), image_sizes=sizes))

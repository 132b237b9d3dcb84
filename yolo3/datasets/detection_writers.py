"""Turns one image's detections into the files, or pieces of shared files, of an output format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo3.datasets.formats import coco, coco_results, comp4, txt, voc, yolo
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.image_names import pair_images
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.output_folder import OutputFolder
from yolo3.io.runs import DETECTIONS_FOLDER
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import pair_classes, txt_name
from yolo3.structures.detections import Detections

_COCO_RESULTS = f"{DETECTIONS_FOLDER}/results.json"
_CLASS_LIST = "classes.txt"
_FILE_FOR_EACH_IMAGE = {"txt": txt.FORMAT, "yolo": yolo.FORMAT, "voc": voc.FORMAT}


class Target(NamedTuple):
    """An image or frame, as the output calls it."""

    name: str
    file: str
    coco_id: int | str = 0


def coco_ids(
    names: Sequence[str], classes: Sequence[str], labels_file: Path | None
) -> tuple[list[int | str], list[int]]:
    """The images' and the classes' ids: those of a COCO labels file, or else the usual ones."""
    if labels_file is None:
        return coco.default_image_ids(names), coco.default_category_ids(classes)
    labels = coco.read(labels_file.parent, [labels_file.name], ReadOptions())
    assert labels.coco_image_ids is not None and labels.coco_category_ids is not None
    partners = pair_images(names, labels)
    if unknown := [name for name, partner in zip(names, partners, strict=True) if partner < 0]:
        raise Yolo3Error(f"{labels_file}: has no id for {counted(len(unknown), 'image')}: {listed(unknown)}")
    unused = max(labels.coco_category_ids, default=0) + 1  # for the classes that the labels lack
    categories = [
        labels.coco_category_ids[partner] if partner >= 0 else unused + position
        for position, partner in enumerate(pair_classes(classes, labels.class_names))
    ]
    return [labels.coco_image_ids[partner] for partner in partners], categories


class DetectionWriter:
    """File names are relative to the run's output folder."""

    def __init__(self, file_format: str, class_names: Sequence[str], category_ids: Sequence[int] | None = None) -> None:
        if file_format not in (*_FILE_FOR_EACH_IMAGE, "coco", "comp4"):
            raise Yolo3Error(f"the format is {file_format!r}, but must be txt, voc, coco, yolo or comp4")
        self.keeps_scores = file_format != "voc"
        self._format, self._class_names, self._category_ids = file_format, class_names, category_ids
        self._txt_names = [txt_name(name) for name in class_names]

    def own_files(self, target: Target) -> list[str]:
        kind = _FILE_FOR_EACH_IMAGE.get(self._format)
        return [f"{DETECTIONS_FOLDER}/{target.name}{kind.suffix}"] if kind else []

    def shared_files(self) -> list[str]:
        if self._format == "comp4":
            return [f"{DETECTIONS_FOLDER}/{comp4.file_name(name)}" for name in self._class_names]
        return {"coco": [_COCO_RESULTS], "yolo": [_CLASS_LIST]}.get(self._format, [])

    def encode(
        self, target: Target, found: Detections, size: tuple[int, int]
    ) -> tuple[dict[str, bytes], dict[str, str]]:
        """The image's own files, and its pieces of the shared ones."""
        if self._format == "txt":
            return {self.own_files(target)[0]: txt.detections_text(found, self._txt_names).encode()}, {}
        table = replace(
            BoxTable.from_detections({target.name: found}),
            image_sizes=np.array([size], np.float64),
            image_files=[target.file],
            coco_image_ids=[target.coco_id],
            coco_category_ids=self._category_ids,
        )
        if self._format == "coco":
            return {}, {_COCO_RESULTS: coco_results.write(table).decode()} if len(table) else {}
        if self._format == "comp4":
            return {}, {f"{DETECTIONS_FOLDER}/{file}": text for file, text in comp4.write(table)}
        files = _FILE_FOR_EACH_IMAGE[self._format].write(table)
        return {f"{DETECTIONS_FOLDER}/{file}": text.encode() for file, text in files}, {}

    @contextmanager
    def assembling(self, folder: OutputFolder) -> Iterator[Callable[[dict[str, str]], None]]:
        """A function that takes each image's pieces in turn. The shared files appear when the block ends."""
        with ExitStack() as stack:
            files = {name: stack.enter_context(folder.growing(name)) for name in self.shared_files()}
            separator = "[\n" if self._format == "coco" else ""

            def append(pieces: dict[str, str]) -> None:
                nonlocal separator
                for name, text in pieces.items():
                    files[name]((separator + text).encode(errors="replace"))
                    if self._format == "coco":
                        separator = ",\n"

            yield append
            if self._format == "coco":
                files[_COCO_RESULTS](b"\n]\n" if separator == ",\n" else b"[]\n")
            elif self._format == "yolo":
                append({_CLASS_LIST: "".join(f"{name}\n" for name in self._class_names)})

"""Writes a run's detections in one of the formats, an image at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo3.datasets import box_txt, coco, comp4, voc, yolo_txt
from yolo3.datasets.image_names import pair_images
from yolo3.detections import BoxTable, Detections
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.image_sets import result_names
from yolo3.names import pair_classes
from yolo3.output_folder import OutputFolder
from yolo3.runs import DETECTIONS_FOLDER

COCO_RESULTS = "results.json"
_FILE_FOR_EACH_IMAGE = {"txt": (box_txt.write, "txt"), "yolo": (yolo_txt.write, "txt"), "voc": (voc.write, "xml")}
_CLASS_LIST = "classes.txt"

Write = Callable[[int, Detections, tuple[int, int]], None]


def detection_files(file_format: str, names: Sequence[str], class_names: Sequence[str]) -> list[str]:
    """What a run writes into its detections folder."""
    if file_format == "coco":
        return [COCO_RESULTS]
    if file_format == "comp4":
        return [comp4.file_name(name) for name in class_names]
    if file_format not in _FILE_FOR_EACH_IMAGE:
        raise Yolo3Error(f"the format is {file_format!r}, but must be txt, voc, coco, yolo or comp4")
    return [f"{name}.{_FILE_FOR_EACH_IMAGE[file_format][1]}" for name in names]


class DetectionWriter:
    def __init__(self, file_format: str, files: list[str], class_names: list[str], coco_ids: Path | None) -> None:
        self.names = result_names(files)
        self.keeps_scores = file_format != "voc"
        self._format, self._files, self._class_names = file_format, files, class_names
        self.coco_image_ids: list[int | str] | None = None
        self.coco_category_ids: list[int] | None = None
        if coco_ids and file_format != "coco":
            raise Yolo3Error("--coco-ids goes with --format coco")
        if coco_ids:
            self._take_ids_from(coco_ids)
        elif file_format == "coco":
            self.coco_image_ids = coco.default_image_ids(self.names)
            self.coco_category_ids = coco.default_category_ids(class_names)

    def _take_ids_from(self, path: Path) -> None:
        labels = coco.read_labels(path)
        assert labels.coco_image_ids is not None and labels.coco_category_ids is not None
        partners = pair_images(self.names, labels)
        if unknown := [name for name, partner in zip(self.names, partners, strict=True) if partner < 0]:
            raise Yolo3Error(f"{path}: has no id for {counted(len(unknown), 'image')}: {listed(unknown)}")
        self.coco_image_ids = [labels.coco_image_ids[partner] for partner in partners]
        unused = max(labels.coco_category_ids, default=0) + 1  # for the classes that the labels lack
        self.coco_category_ids = [
            labels.coco_category_ids[partner] if partner >= 0 else unused + position
            for position, partner in enumerate(pair_classes(self._class_names, labels.class_names))
        ]

    def planned_files(self) -> list[str]:
        files = [f"{DETECTIONS_FOLDER}/{file}" for file in detection_files(self._format, self.names, self._class_names)]
        return [*files, _CLASS_LIST] if self._format == "yolo" else files

    @contextmanager
    def writing(self, folder: OutputFolder) -> Iterator[Write]:
        """A function that takes an image's position, its detections, and its width and height."""
        (folder.path / DETECTIONS_FOLDER).mkdir(exist_ok=True)
        if self._format == "yolo":
            folder.write(_CLASS_LIST, "".join(f"{name}\n" for name in self._class_names).encode())
        with ExitStack() as stack:
            shared = [] if self._format in _FILE_FOR_EACH_IMAGE else self.planned_files()
            append = {file.partition("/")[2]: stack.enter_context(folder.growing(file)) for file in shared}
            separator = b"[\n"

            def write(index: int, found: Detections, size: tuple[int, int]) -> None:
                nonlocal separator
                table = self._table(index, found, size)
                if self._format == "comp4":
                    for file, text in comp4.write(table):
                        append[file](text.encode(errors="replace"))
                elif self._format != "coco":
                    for file, text in _FILE_FOR_EACH_IMAGE[self._format][0](table):
                        folder.write(f"{DETECTIONS_FOLDER}/{file}", text.encode())
                elif len(table):
                    append[COCO_RESULTS](separator + coco.write_results(table))
                    separator = b",\n"

            yield write
            if self._format == "coco":
                append[COCO_RESULTS](b"\n]\n" if separator == b",\n" else b"[]\n")

    def _table(self, index: int, found: Detections, size: tuple[int, int]) -> BoxTable:
        return replace(
            BoxTable.from_detections({self.names[index]: found}),
            image_sizes=np.array([size], np.float64),
            image_files=[self._files[index]],
            coco_image_ids=self.coco_image_ids and [self.coco_image_ids[index]],
            coco_category_ids=self.coco_category_ids,
        )

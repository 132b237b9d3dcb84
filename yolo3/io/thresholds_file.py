"""The file that `thresholds` writes and `detect --thresholds` reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from yolo3.errors import Yolo3Error, listed
from yolo3.io.files import refuse_to_overwrite, write_atomically
from yolo3.io.runs import Setup, encode_record, read_record
from yolo3.structures.boxes import Doubles
from yolo3.structures.class_names import pair_classes

THRESHOLDS_VERSION = 1


class Thresholds(Struct, kw_only=True, forbid_unknown_fields=True):
    version: int = THRESHOLDS_VERSION
    goal: str = ""
    default: float  # for every class that `classes` does not name
    classes: dict[str, float] = {}
    expected: dict[str, int] = {}  # tp, fp and fn on the images that the thresholds were picked on
    detector: Setup | None = None

    def for_classes(self, class_names: Sequence[str]) -> Doubles:
        partners = pair_classes(list(self.classes), class_names)
        if partners and max(partners) < 0:
            raise Yolo3Error(f"the thresholds are for other classes ({listed(self.classes)}); pick them for this model")
        values = np.full(len(class_names), self.default)
        for partner, value in zip(partners, self.classes.values(), strict=True):
            if partner >= 0:
                values[partner] = value
        return values

    def save(self, path: Path) -> None:
        refuse_to_overwrite(path, _is_thresholds_file)
        write_atomically(path, encode_record(self))


def read_thresholds(path: Path) -> Thresholds:
    return read_record(path, Thresholds, THRESHOLDS_VERSION, "a yolo3 thresholds file")


def _is_thresholds_file(path: Path) -> bool:
    try:
        return bool(read_thresholds(path).expected)
    except Yolo3Error:
        return False

"""The file that `thresholds` writes and `detect` reads."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

import msgspec
import numpy as np
from msgspec import Struct

from yolo3.errors import Yolo3Error, listed
from yolo3.io.files import PathLike, write_atomically
from yolo3.io.replacing import is_empty, require_replaceable
from yolo3.io.runs import Run, Setup, encode_record, read_record
from yolo3.structures.boxes import Doubles
from yolo3.structures.class_names import pair_classes

THRESHOLDS_VERSION = 2  # version 1 has no hashes and no checksum
_DEFAULT_SCORE = 0.3


class Thresholds(Struct, kw_only=True, forbid_unknown_fields=True):
    version: int = THRESHOLDS_VERSION
    goal: str = ""
    default: float  # for every class that `classes` does not name
    classes: dict[str, float] = {}
    expected: dict[str, int] = {}  # tp, fp and fn on the images that the thresholds were picked on
    detector: Setup | None = None
    model_sha256: str = ""  # as in run.json
    weights_id: str | None = None  # None if the run did not record it; "" accepts any weights
    checksum: int | None = None  # of the values as they were picked, so that a file that was edited is not replaced

    def is_for_other_weights(self, weights_id: str, model_sha256: str) -> bool:
        ours, theirs = (self.model_sha256, model_sha256) if self.weights_id is None else (self.weights_id, weights_id)
        return bool(ours and theirs and ours != theirs)

    def _checksum(self) -> int:
        return zlib.crc32(ascii((self.default, sorted(self.classes.items()))).encode())

    def for_classes(self, class_names: Sequence[str]) -> Doubles:
        partners = pair_classes(list(self.classes), class_names)
        if partners and max(partners) < 0:
            raise Yolo3Error(f"the thresholds are for other classes ({listed(self.classes)}); pick them for this model")
        values = np.full(len(class_names), float(self.default))
        for partner, value in zip(partners, self.classes.values(), strict=True):
            if partner >= 0:
                values[partner] = value
        return values

    def _can_replace(self, path: Path) -> bool:
        """A file without a checksum may have been edited, so it must hold these very values."""
        try:
            old = read_thresholds(path)
        except Yolo3Error:
            return is_empty(path)
        return old._checksum() in (old.checksum, self._checksum())

    def save(self, path: PathLike, force: bool = False) -> None:
        path = Path(path)
        require_replaceable([path], force, self._can_replace)
        write_atomically(path, encode_record(msgspec.structs.replace(self, checksum=self._checksum())))


def read_thresholds(path: Path) -> Thresholds:
    return read_record(path, Thresholds, THRESHOLDS_VERSION, "a yolo3 thresholds file")


@runtime_checkable
class HasThresholds(Protocol):
    """The result of `yolo3.thresholds`."""

    @property
    def thresholds(self) -> Thresholds: ...


ThresholdsLike = PathLike | Thresholds | HasThresholds


def as_thresholds(given: ThresholdsLike | None) -> Thresholds | None:
    if isinstance(given, HasThresholds):
        return given.thresholds
    return given if isinstance(given, Thresholds | None) else read_thresholds(Path(given))


def class_thresholds(
    class_names: Sequence[str], score: float | None, given: Thresholds | None, run: Run | None
) -> Doubles:
    """The score that each class must reach. By default it is what the run drew, or else 0.3."""
    if score is not None and np.isnan(score):
        raise Yolo3Error("the score is nan, but must be a number")
    if given is not None and score is not None:
        raise Yolo3Error("give either a score or a thresholds file, not both")
    if given is not None:
        return given.for_classes(class_names)
    if score is None and run and run.settings.thresholds:
        return Thresholds(default=run.settings.min_score, classes=run.settings.thresholds).for_classes(class_names)
    if score is None:
        score = run.settings.score if run else _DEFAULT_SCORE
    return np.full(len(class_names), float(score))

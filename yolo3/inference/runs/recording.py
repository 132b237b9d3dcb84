"""Writes a run's results as they come, with a journal from which `resume` goes on and `run.json` is summed up."""

import errno
import json
import logging
import os
import time
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, NoReturn

from yolo3.datasets.detection_writers import DetectionWriter, Target
from yolo3.errors import Yolo3Error
from yolo3.inference.runs.crops import crop_names
from yolo3.inference.runs.run_folder import JOURNAL, RunFolder
from yolo3.io.output_folder import OutputFolder
from yolo3.io.runs import RUN_FILE, Failure, Run, encode_record
from yolo3.structures.detections import Detections

log = logging.getLogger(__name__)

# One image's name can cause these. Any other error, such as a full disk, would affect every image.
_FILE_NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EINVAL, errno.EILSEQ)


class Processed(NamedTuple):
    found: Detections  # down to the lowest score that is written
    shown: Detections
    size: tuple[int, int]
    sideways: bool
    best_score: float
    trained_on: bool = False
    drawn: bytes | None = None
    crops: Sequence[bytes] = ()  # of `shown`


class Recorder:
    """A journal line is written after an image's files, so a line that is there stands for finished work."""

    def __init__(
        self, place: RunFolder, folder: OutputFolder, journal: BinaryIO, run: Run, writer: DetectionWriter
    ) -> None:
        self.folder, self.run = folder, run
        self._place, self._journal, self._writer = place, journal, writer
        self._offsets = array("q")  # of each target's line, or -1
        self._stale = set(folder.ours)  # the earlier files that this run has not claimed yet
        self._started, self.added = time.perf_counter(), 0

    def resume(self, targets: Sequence[Target], offsets: Sequence[int], unseen: Collection[str]) -> None:
        """Takes over the finished images whose files are intact, and the `unseen` ones, which cannot be done again."""
        for target, offset in zip(targets, offsets, strict=True):
            files = files_of(target, self.run, self._writer)
            if offset >= 0 and self.run.settings.crops:
                files += self._entry(offset).get("crops", [])
            is_done = offset >= 0 and (target.file in unseen or all(name in self.folder.ours for name in files))
            self._offsets.append(offset if is_done else -1)
            if is_done:
                self._stale.difference_update(files)
        self._journal.seek(0, os.SEEK_END)

    def is_done(self, position: int) -> bool:
        return position < len(self._offsets) and self._offsets[position] >= 0

    def add(self, position: int, target: Target, stamp: str, result: Processed | str) -> None:
        """`stamp` changes whenever the result would."""
        if not self.added and not self._place.is_aside:
            self._mark_unfinished()
        entry = {"failure": result} if isinstance(result, str) else self._write(target, result)
        if "failure" in entry:
            log.error("%s", entry["failure"])
        self._offsets.extend([-1] * (position + 1 - len(self._offsets)))
        self._offsets[position] = self._journal.tell()
        self._journal.write(json.dumps({"stamp": stamp, "file": target.file} | entry).encode() + b"\n")
        self._journal.flush()
        self.added += 1

    def _mark_unfinished(self) -> None:
        if self._place.earlier:
            self._place.remove_report()
            self.folder.write(RUN_FILE, encode_record(self.run))

    def _write(self, target: Target, result: Processed) -> dict[str, Any]:
        found = result.found if self._writer.keeps_scores else result.shown
        files, pieces = self._writer.encode(target, found, result.size)
        if result.drawn:
            files[drawn_name(target)] = result.drawn
        crops = crop_names(target.name, result.shown) if result.crops else []
        files |= dict(zip(crops, result.crops, strict=True))
        try:
            for name, data in files.items():
                self.folder.write(name, data)
        except OSError as error:
            if error.errno not in _FILE_NAME_ERRORS:
                raise
            self._stale.update(files)
            return {"failure": f"{target.file}: its results cannot be written: {error.strerror}; rename it"}
        self._stale.difference_update(files)
        notes = {
            "counts": Counter(result.shown.names),
            "sideways": result.sideways,
            "capped": result.found.capped,
            "trained_on": result.trained_on,
            "pieces": pieces,
            "crops": crops,
        }
        return {"best": result.best_score} | {key: value for key, value in notes.items() if value}

    def _entries(self) -> Iterator[dict[str, Any]]:
        return (self._entry(offset) for offset in self._offsets if offset >= 0)

    def _entry(self, offset: int) -> dict[str, Any]:
        self._journal.seek(offset)
        return json.loads(self._journal.readline())

    def give_up(self, why: str) -> NoReturn:
        """For a run that was written aside."""
        self._journal.close()
        self._place.discard()
        raise Yolo3Error(f"{why}, so the earlier run in {self._place.output} is kept")

    def finish(self, own_counts: Counter[str] | None = None) -> None:
        """`own_counts` take the place of the sums over the images."""
        run, counts = self.run, Counter[str]()
        if self._place.is_aside and all("failure" in entry for entry in self._entries()):
            self.give_up("no image could be read")
        self._stale -= {RUN_FILE, *self._writer.shared_files()}
        if self._stale and not self.added and not self._place.is_aside:
            self._mark_unfinished()
        with self._writer.assembling(self.folder) as append:
            for entry in self._entries():
                if "failure" in entry:
                    run.failures.append(Failure(entry["file"], entry["failure"]))
                    continue
                append(entry.get("pieces", {}))
                counts.update(entry.get("counts", {}))
                run.best_score = max(run.best_score or 0, entry["best"])
                if entry.get("sideways"):
                    run.sideways.append(entry["file"])
                if entry.get("capped"):
                    run.capped.append(entry["file"])
                if entry.get("trained_on") and run.trained_on is not None:
                    run.trained_on.append(entry["file"])
        self._journal.close()  # Windows cannot move an open file
        if not self._place.is_aside and (not self._place.earlier or self._place.earlier.images != run.images):
            self._place.remove_report()
        self.folder.prune(keep=self.folder.ours.keys() - self._stale)
        seconds = time.perf_counter() - self._started
        run.timings = {"seconds": round(seconds, 3), "images_per_second": round(self.added / seconds, 2)}
        run.counts, run.finished = dict((counts if own_counts is None else own_counts).most_common()), True
        self.folder.write(RUN_FILE, encode_record(run))
        self._place.publish()


def drawn_name(target: Target) -> str:
    return f"images/{target.name}.jpg"


def files_of(target: Target, run: Run, writer: DetectionWriter) -> list[str]:
    files = writer.own_files(target)
    return [*files, drawn_name(target)] if run.settings.draw else files


@contextmanager
def recording(
    place: RunFolder,
    run: Run,
    writer: DetectionWriter,
    targets: Sequence[Target] = (),
    more_files: Collection[str] = (),
) -> Iterator[Recorder]:
    own_files = (name for target in targets for name in files_of(target, run, writer))
    folder = place.open([RUN_FILE, *writer.shared_files(), *more_files, *own_files])
    with (place.path / JOURNAL).open("a+b" if place.earlier else "w+b") as journal:
        journal.write(b"\n")  # a killed run may have left its last line unfinished
        if not place.earlier:
            folder.write(RUN_FILE, encode_record(run))
        recorder = Recorder(place, folder, journal, run, writer)
        try:
            yield recorder
        except Yolo3Error:
            if not recorder.added and not place.earlier:
                journal.close()
                place.discard()
            raise


class Journal:
    """What an earlier run did with each image."""

    def __init__(self, folder: Path) -> None:
        self.finished: dict[str, int] = {}  # the offset of each stamp's line
        self.last_stamps: dict[str, str | None] = {}  # for each file; None if it could not be read
        offset = 0
        with suppress(FileNotFoundError), (folder / JOURNAL).open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    self.finished.pop(self.last_stamps.get(entry["file"]) or "", None)  # its files were replaced
                    self.last_stamps[entry["file"]] = entry["stamp"] if "best" in entry else None
                    if "best" in entry:
                        self.finished[entry["stamp"]] = offset
                offset += len(line)

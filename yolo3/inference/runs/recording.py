"""Writes a run's results as they come, with a journal from which `--resume` goes on and `run.json` is summed up."""

import json
import time
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from yolo3.datasets.detection_writers import DetectionWriter, Target
from yolo3.errors import Yolo3Error
from yolo3.inference.runs.processing import Processed
from yolo3.io.output_folder import OutputFolder, exclusive
from yolo3.io.runs import DETECTIONS_FOLDER, RUN_FILE, Failure, Run, encode_record, read_run

_JOURNAL = ".yolo3-journal"
_MUST_AGREE = ("detector", "model_sha256", "settings", "classes", "source")


class Recorder:
    """A journal line is written after an image's files, so a line that is there stands for finished work."""

    def __init__(
        self, folder: OutputFolder, journal: BinaryIO, run: Run, writer: DetectionWriter, offsets: list[int]
    ) -> None:
        self.folder, self.run = folder, run
        self._journal, self._writer = journal, writer
        self._offsets = array("q", offsets)  # of each target's line, or -1
        self._started, self._added = time.perf_counter(), 0

    def is_done(self, position: int) -> bool:
        return self._offsets[position] >= 0

    def add(self, position: int, target: Target, stamp: str, result: Processed | str) -> None:
        """`stamp` changes whenever the result would."""
        entry: dict[str, Any] = {"stamp": stamp, "file": target.file}
        if isinstance(result, str):
            entry["failure"] = result
        else:
            own, pieces = self._writer.encode(
                target, result.found if self._writer.keeps_scores else result.shown, result.size
            )
            for name, data in (own | ({drawn_name(target): result.drawn} if result.drawn else {})).items():
                self.folder.write(name, data)
            notes = {
                "counts": Counter(result.shown.names),
                "sideways": result.sideways,
                "capped": result.found.capped,
                "trained_on": result.trained_on,
            }
            entry |= {"best": result.best_score} | {
                key: value for key, value in (notes | {"pieces": pieces}).items() if value
            }
        self._offsets.extend([-1] * (position + 1 - len(self._offsets)))
        self._offsets[position] = self._journal.tell()
        self._journal.write(json.dumps(entry).encode() + b"\n")
        self._journal.flush()
        self._added += 1

    def finish(self) -> None:
        run, counts = self.run, Counter[str]()
        with self._writer.assembling(self.folder) as append:
            for offset in (offset for offset in self._offsets if offset >= 0):
                self._journal.seek(offset)
                entry = json.loads(self._journal.readline())
                if "failure" in entry:
                    run.failures.append(Failure(entry["file"], entry["failure"]))
                    continue
                append(entry.get("pieces", {}))
                counts.update(entry.get("counts", {}))
                run.best_score = max(run.best_score or 0, entry["best"])
                run.sideways += [entry["file"]] * entry.get("sideways", 0)
                run.capped += [entry["file"]] * entry.get("capped", 0)
                if entry.get("trained_on") and run.trained_on is not None:
                    run.trained_on.append(entry["file"])
        seconds = time.perf_counter() - self._started
        run.timings = {"seconds": round(seconds, 3), "images_per_second": round(self._added / seconds, 2)}
        run.counts, run.finished = dict(counts.most_common()), True
        self.folder.write(RUN_FILE, encode_record(run))


def drawn_name(target: Target) -> str:
    return f"images/{target.name}.jpg"


@contextmanager
def recording(
    output: Path,
    run: Run,
    writer: DetectionWriter,
    targets: Sequence[Target] = (),
    stamps: Iterator[str] | None = None,
    more_files: Collection[str] = (),
) -> Iterator[Recorder]:
    """With the targets' `stamps`, the run goes on where the last one in `output` stopped."""

    def files_of(target: Target) -> list[str]:
        return [*writer.own_files(target), *[drawn_name(target)] * run.settings.draw]

    with ExitStack() as stack:
        stack.enter_context(exclusive(output))
        offsets = [-1] * len(targets)
        resuming = stamps is not None and (output / RUN_FILE).is_file()
        if stamps is not None and resuming:
            _refuse_changes(read_run(output / RUN_FILE), run, output)
            finished = _finished(output / _JOURNAL)
            offsets = [finished.get(stamp, -1) for stamp in stamps]
        planned = [
            RUN_FILE,
            *writer.shared_files(),
            *more_files,
            *(name for each in targets for name in files_of(each)),
        ]
        kept = {
            name for target, offset in zip(targets, offsets, strict=True) if offset >= 0 for name in files_of(target)
        }
        folder = OutputFolder(output, "detect", planned, keep=kept | {RUN_FILE} if resuming else ())
        offsets = [
            offset if offset >= 0 and folder.kept.issuperset(files_of(each)) else -1
            for each, offset in zip(targets, offsets, strict=True)
        ]
        del planned, kept
        journal = stack.enter_context((output / _JOURNAL).open("a+b" if resuming else "w+b"))
        journal.write(b"\n")  # ends a line that a kill has cut
        (output / DETECTIONS_FOLDER).mkdir(exist_ok=True)
        folder.write(RUN_FILE, encode_record(run))
        yield Recorder(folder, journal, run, writer, offsets)


def _finished(journal: Path) -> dict[str, int]:
    """The offset of each stamp's line. An image that could not be read is tried again."""
    offsets, offset = {}, 0
    with suppress(FileNotFoundError), journal.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):
                if "best" in (entry := json.loads(line)):
                    offsets[entry["stamp"]] = offset
            offset += len(line)
    return offsets


def _refuse_changes(before: Run, now: Run, output: Path) -> None:
    for name in _MUST_AGREE:
        old, new = (msgspec.to_builtins(getattr(run, name)) for run in (before, now))
        if old != new:
            changed = (
                next(f"{key} {old[key]}, not {new[key]}" for key in old if old[key] != new[key])
                if isinstance(old, dict)
                else f"other {name.replace('model_sha256', 'weights')}"
            )
            raise Yolo3Error(f"{output}: was made with {changed}; resume with the same options, or leave out --resume")

"""Where a run is written. An earlier run stays whole until the new one is complete."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from yolo3.errors import Yolo3Error
from yolo3.io.addresses import shown
from yolo3.io.ledger import ledger_entries, ledger_path
from yolo3.io.output_folder import OutputFolder, exclusive
from yolo3.io.replacing import require_replaceable
from yolo3.io.runs import DETECTIONS_FOLDER, NEXT_RUN_FOLDER, REPORT_FOLDER, RUN_FILE, Run, encode_record, read_run

JOURNAL, VIDEO_FILE = ".yolo3-journal", "video.mp4"
_JOB = "detect"
_MUST_AGREE = ("detector", "model_sha256", "settings", "classes")


class RunFolder:
    """A first or a resumed run is written in place. One that replaces another is written aside, and then moved in."""

    def __init__(self, output: Path, run: Run, resume: bool, force: bool) -> None:
        self.output, self._force = output, force
        self._aside = output / NEXT_RUN_FOLDER
        self.earlier: Run | None = None  # the run that is resumed
        self.path = output
        if (self._aside / RUN_FILE).is_file() and read_run(self._aside / RUN_FILE).finished:
            self._move_in()  # the last run was killed while it moved its files
        if resume:
            self._find_earlier(run)
        if not self.earlier and ((output / RUN_FILE).exists() or next(ledger_entries(output, _JOB), None)):
            self.path = self._aside
            self._refuse_to_replace_a_recording()

    @property
    def replaced(self) -> Run | None:
        """The run that this one is about to replace."""
        with suppress(Yolo3Error):
            return read_run(self.output / RUN_FILE) if self.is_aside else None
        return None

    def _refuse_to_replace_a_recording(self) -> None:
        if (self.output / VIDEO_FILE).exists() and (old := self.replaced) and not Path(old.source).is_absolute():
            why = f"it was recorded from {shown(old.source)}"
            require_replaceable([self.output / VIDEO_FILE], self._force, lambda _: False, why)

    def _find_earlier(self, run: Run) -> None:
        places = [place for place in (self._aside, self.output) if (place / RUN_FILE).is_file()]
        runs = {place: read_run(place / RUN_FILE) for place in places}
        changes = {place: _change(earlier, run) for place, earlier in runs.items()}
        if changes and all(changes.values()):
            change = next(iter(changes.values()))
            raise Yolo3Error(
                f"{self.output}: was made with {change}; resume with the same options, or leave out `resume`"
            )
        if changes:
            self.path = next(place for place, change in changes.items() if not change)
            self.earlier = runs[self.path]

    @property
    def is_aside(self) -> bool:
        return self.path != self.output

    def open(self, planned: Sequence[str]) -> OutputFolder:
        """Stops before anything changes if one of the user's files is in the way."""
        folder = OutputFolder(self.output, _JOB, self._force)
        folder.require_room(planned)
        if not self.earlier:
            shutil.rmtree(self._aside, ignore_errors=True)  # an unfinished run, which this one supersedes
        if self.is_aside:
            folder = OutputFolder(self.path, _JOB)
        (self.path / DETECTIONS_FOLDER).mkdir(exist_ok=True)
        return folder

    def discard(self) -> None:
        """Gives up a run that was written aside."""
        if self.is_aside:
            shutil.rmtree(self._aside, ignore_errors=True)

    def publish(self) -> None:
        """Once the run's own `run.json` says that it is finished."""
        if self.is_aside:
            self._move_in()

    def remove_report(self) -> None:
        """It would show the earlier detections."""
        for place in (self.output / REPORT_FOLDER, self.output):
            if ledger_path(place, "report").is_file():
                OutputFolder(place, "report").prune(keep=())
                ledger_path(place, "report").unlink()
        with suppress(OSError):  # it holds something else
            (self.output / REPORT_FOLDER).rmdir()

    def _move_in(self) -> None:
        """It can be repeated after a kill. Until it is done, `run.json` says that the run is not finished."""
        entries = dict(ledger_entries(self._aside, _JOB))
        files = {name: (self._aside / name, entry) for name, entry in entries.items() if (self._aside / name).exists()}
        folder = OutputFolder(self.output, _JOB, self._force)
        folder.require_room(list(files))
        self.remove_report()
        run = read_run(self._aside / RUN_FILE)
        folder.write(RUN_FILE, encode_record(msgspec.structs.replace(run, finished=False)))
        if (self._aside / JOURNAL).exists():  # the old journal describes files that are about to change
            (self.output / JOURNAL).unlink(missing_ok=True)
        folder.prune(keep=entries)
        record = {RUN_FILE: files.pop(RUN_FILE)}
        folder.move_in(files)
        (self.output / DETECTIONS_FOLDER).mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            (self._aside / JOURNAL).replace(self.output / JOURNAL)
        folder.move_in(record)
        folder.prune(keep=entries)
        shutil.rmtree(self._aside, ignore_errors=True)


@contextmanager
def run_folder(output: Path, run: Run, resume: bool = False, force: bool = False) -> Iterator[RunFolder]:
    with exclusive(output):
        yield RunFolder(output, run, resume, force)


def earlier_sources(output: Path) -> Iterator[Path]:
    """The image folders of the runs that could be resumed there."""
    for place in (output / NEXT_RUN_FOLDER, output):
        with suppress(Yolo3Error):
            yield Path(read_run(place / RUN_FILE).source)


def _spelled(setting: object) -> object:
    return "unset" if setting is None else setting


def _change(before: Run, now: Run) -> str:
    """What keeps `before` from being resumed as `now`, in words."""
    for name in _MUST_AGREE:
        old, new = (msgspec.to_builtins(getattr(run, name)) for run in (before, now))
        if isinstance(old, dict) and old != new:
            return next(f"{key} {_spelled(old[key])}, not {_spelled(new[key])}" for key in old if old[key] != new[key])
        if old != new:
            return f"other {name.replace('model_sha256', 'weights')}"
    is_moved = before.source_from_output == now.source_from_output and not Path(before.source).exists()
    return "" if is_moved or Path(before.source).resolve() == Path(now.source).resolve() else "other source"

"""What `detect` and `combine` return."""

from pathlib import Path
from typing import Self

from msgspec import structs

from yolo3.errors import counted
from yolo3.io.runs import Run


class DetectionRun(Run, kw_only=True):
    """A finished run, with every field of its `run.json`. It can be given wherever a run's folder is taken.

    Attributes:
        output: The folder.
        images: The image files, relative to `source`.
        counts: For each class, the detections that reach `score`. Of a video: the most in one frame, or with `track`
            the distinct objects.
        failures: Each image that could not be read, with the reason.
        timings: The seconds, and the images a second.
    """

    output: Path

    @classmethod
    def of(cls, run: Run, output: Path) -> Self:
        return cls(**structs.asdict(run), output=output)

    def __fspath__(self) -> str:
        return str(self.output)

    def __repr__(self) -> str:
        inputs = counted(len(self.images), "image") if self.frames is None else counted(self.frames, "frame")
        objects = counted(sum(self.counts.values()), "object")
        objects += "" if self.frames is None or self.settings.track else " at most in a frame"
        return f"<DetectionRun in {self.output}: {inputs}, {objects}, {counted(len(self.failures), 'failure')}>"

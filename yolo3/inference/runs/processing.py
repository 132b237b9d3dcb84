"""All that a run does to one image or frame, short of writing. It is the same on a thread and on another machine."""

from collections.abc import Generator, Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error, require_fraction
from yolo3.inference.detector import YOLO
from yolo3.inference.proposing import Job
from yolo3.inference.runs.crops import cut_out
from yolo3.inference.runs.recording import Processed
from yolo3.io.images import LoadedImage, fit_within, read_image
from yolo3.io.runs import Run, Settings
from yolo3.visualize.drawing import draw_detections

_JPEG_QUALITY = 90
_LONGEST_JPEG_SIDE = 65_500


class Processor:
    def __init__(
        self,
        yolo: YOLO,
        min_score: float = 0.005,
        file_format: str = "txt",
        draw: bool = True,
        ignore_exif: bool = False,
        crops: bool = False,
    ) -> None:
        require_fraction("`min_score`", min_score)
        self.yolo = yolo
        self._shown_scores = np.maximum(yolo.class_scores, yolo.lowest_scores)
        wanted = self._shown_scores if yolo.thresholds else np.minimum(self._shown_scores, min_score)
        self.kept_scores = np.maximum(wanted, yolo.lowest_scores)
        by_class = dict(zip(yolo.class_names, self._shown_scores.tolist(), strict=True))
        self.settings = Settings(
            score=max(yolo.score, float(yolo.lowest_scores.min())),
            min_score=float(self.kept_scores.min()),
            max_detections=yolo.max_detections,
            format=file_format,
            draw=bool(draw),
            ignore_exif=bool(ignore_exif),
            thresholds=by_class if yolo.thresholds else None,
            only=yolo.only,
            crops=bool(crops),
        )
        self._needs_pixels = draw or crops

    def __str__(self) -> str:
        return str(self.yolo)

    def files(self, paths: Iterable[Path]) -> Generator[Processed | str]:
        """Each file's result, or why there is none. Whatever one image does, the run goes on."""
        return self.yolo.each(paths, self.read, self._finish_file, self.kept_scores, self._needs_pixels)

    def new_run(self, source: str) -> Run:
        network = self.yolo.network
        return Run(
            detector=self.yolo.setup,
            model_sha256=network.fingerprint() or network.weights_id(),
            weights_id=network.weights_id(),
            official_weights=network.official,
            settings=self.settings,
            source=source,
            trained_on=[] if network.trained_on else None,
            classes=self.yolo.class_names,
        )

    def read(self, path: Path) -> LoadedImage:
        if not path.is_file() and path.exists():  # opening a pipe would wait for ever
            raise Yolo3Error(f"{path}: is not a plain file")
        return read_image(path, self.settings.ignore_exif, self.yolo.pixels_needed)

    def processed(self, job: Job[Any]) -> Processed:
        best = job.require_proposals().best_score
        shown = job.found[job.found.scores >= self._shown_scores[job.found.class_ids]]
        return Processed(job.found, shown, job.image.size, job.image.sideways, best)

    def _finish_file(self, job: Job[Path]) -> Processed | str:
        try:
            return self._file(job)
        except Yolo3Error as error:
            return str(error) if str(job.item) in str(error) else f"{job.item}: {error}"
        except Exception as error:
            return f"{job.item}: could not be processed: {str(error) or type(error).__name__}"

    def _file(self, job: Job[Path]) -> Processed:
        result = self.processed(job)._replace(trained_on=bool(self.yolo.was_trained_on(job.item)))
        if not (self.settings.draw or (self.settings.crops and len(result.shown))):
            return result
        image = read_image(job.item, self.settings.ignore_exif) if job.image.reduced else job.image
        if self.settings.crops:
            result = result._replace(crops=cut_out(image.pixels, result.shown))
        if not self.settings.draw:
            return result
        drawn = draw_detections(image.pixels, result.shown)
        encoded = BytesIO()
        fit_within(drawn, _LONGEST_JPEG_SIDE).save(encoded, "JPEG", quality=_JPEG_QUALITY)
        return result._replace(drawn=encoded.getvalue())

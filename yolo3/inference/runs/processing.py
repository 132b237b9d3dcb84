"""All that a run does to one image or frame, short of writing. It is the same on a thread and on another machine."""

from collections.abc import Generator, Iterable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error, require_fraction
from yolo3.inference.detector import YOLO
from yolo3.io.images import LoadedImage, fit_within, read_image
from yolo3.io.runs import Run, Settings
from yolo3.structures.detections import Detections
from yolo3.visualize.drawing import draw_detections

_JPEG_QUALITY = 90
_LONGEST_JPEG_SIDE = 65_500


class Processed(NamedTuple):
    found: Detections  # down to the lowest score that is written
    shown: Detections
    size: tuple[int, int]
    sideways: bool
    best_score: float
    trained_on: bool = False
    drawn: bytes | None = None


class Processor:
    def __init__(
        self,
        yolo: YOLO,
        min_score: float = 0.005,
        file_format: str = "txt",
        draw: bool = True,
        ignore_exif: bool = False,
    ) -> None:
        require_fraction("`min_score`", min_score)
        self.yolo = yolo
        self._shown_scores = np.maximum(yolo.class_scores, yolo.lowest_scores)
        wanted = self._shown_scores if yolo.thresholds else np.minimum(self._shown_scores, min_score)
        self._kept_scores = np.maximum(wanted, yolo.lowest_scores)
        by_class = dict(zip(yolo.class_names, self._shown_scores.tolist(), strict=True))
        self.settings = Settings(
            score=max(yolo.score, float(yolo.lowest_scores.min())),
            min_score=float(self._kept_scores.min()),
            max_detections=yolo.max_detections,
            format=file_format,
            draw=bool(draw),
            ignore_exif=bool(ignore_exif),
            thresholds=by_class if yolo.thresholds else None,
        )

    def __str__(self) -> str:
        return str(self.yolo)

    def files(self, paths: Iterable[Path]) -> Generator[Processed | str, None, None]:
        return self.yolo.map(self.file, paths)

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

    def image(self, image: LoadedImage) -> Processed:
        proposals = self.yolo.propose(image, self._kept_scores)
        found = self.yolo.select(proposals, self.yolo.iou)
        shown = found[found.scores >= self._shown_scores[found.class_ids]]
        return Processed(found, shown, image.size, image.sideways, proposals.best_score)

    def file(self, path: Path) -> Processed | str:
        """The result, or why there is none. Whatever one image does, the run goes on."""
        try:
            return self._file(path)
        except Yolo3Error as error:
            return str(error) if str(path) in str(error) else f"{path}: {error}"
        except Exception as error:
            return f"{path}: could not be processed: {str(error) or type(error).__name__}"

    def _file(self, path: Path) -> Processed:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise Yolo3Error(f"{path}: is not a plain file")
        ignore_exif = self.settings.ignore_exif
        image = read_image(path, ignore_exif, self.yolo.pixels_needed)
        result = self.image(image)._replace(trained_on=bool(self.yolo.was_trained_on(path)))
        if not self.settings.draw:
            return result
        drawn = draw_detections((read_image(path, ignore_exif) if image.reduced else image).pixels, result.shown)
        encoded = BytesIO()
        fit_within(drawn, _LONGEST_JPEG_SIDE).save(encoded, "JPEG", quality=_JPEG_QUALITY)
        return result._replace(drawn=encoded.getvalue())

"""The images with the most errors, as thumbnails with their boxes."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from yolo3.errors import Yolo3Error
from yolo3.evaluation.diagnostics.error_kinds import ErrorAnalysis, Kind
from yolo3.io.images import fit_within, read_image
from yolo3.parallel import ordered_map
from yolo3.structures.boxes import Indices

_WORST_OVERALL, _WORST_OF_KIND, _WORST_OF_CLASS = 24, 4, 2
_MAX_IMAGES, _MAX_BOXES = 120, 300
_SIDE, _QUALITY = 420, 68


def gallery(errors: ErrorAnalysis) -> list[dict[str, Any]]:
    """Worst first. Each kind and class adds its own worst, so that no filter comes up empty."""
    result = errors.result
    truth, found = result.matches.truth, result.matches.detections
    paths = result.dataset.image_paths
    rows, missed = errors.rows[errors.shown], errors.missed
    image_ids = np.r_[found.image_ids[rows], truth.image_ids[missed]]
    kinds = np.r_[errors.kinds[errors.shown], np.full(np.count_nonzero(missed), Kind.MISSED)]
    class_positions = np.cumsum(result.matches.objects > 0) - 1  # in `result.classes`
    class_ids = class_positions[np.r_[found.class_ids[rows], truth.class_ids[missed]]]
    scores = np.r_[errors.scores[errors.shown], np.zeros(np.count_nonzero(missed))]
    boxes = np.r_[found.boxes[rows], truth.boxes[missed]]
    wrong = (kinds != Kind.CORRECT) & np.array([path is not None for path in paths])[image_ids]

    def worst(images: Indices, count: int) -> list[int]:
        distinct, error_counts = np.unique(images, return_counts=True)
        return distinct[np.argsort(-error_counts, kind="stable")[:count]].tolist()

    by_class = [worst(image_ids[wrong & (class_ids == i)], _WORST_OF_CLASS) for i in range(len(result.curves))]
    chosen = worst(image_ids[wrong], _WORST_OVERALL)
    for kind in Kind:
        chosen += worst(image_ids[wrong & (kinds == kind)], _WORST_OF_KIND)
    for place in range(_WORST_OF_CLASS):  # every class's worst image, then every class's second worst
        chosen += [images[place] for images in by_class if place < len(images)]

    def card(image: int) -> dict[str, Any] | None:
        try:
            thumbnail, size = _thumbnail(paths[image], bool(result.run and result.run.settings.ignore_exif))
        except Yolo3Error:
            return None
        own = np.flatnonzero(image_ids == image)
        tally = np.bincount(kinds[own], minlength=len(Kind))
        own = own[np.argsort(kinds[own] == Kind.CORRECT, kind="stable")][:_MAX_BOXES]
        fractions = (boxes[own] if truth.normalised else boxes[own] / np.tile(size, 2)).clip(0, 1).round(4)
        return {
            "name": truth.images[image],
            "thumbnail": thumbnail,
            "tp": int(tally[Kind.CORRECT]),
            "fp": int(tally[Kind.DUPLICATE : Kind.MISSED].sum()),
            "fn": int(tally[Kind.MISSED]),
            "boxes": np.column_stack([kinds[own], class_ids[own], scores[own].round(2), fractions]).tolist(),
        }

    cards = [each for each in ordered_map(card, list(dict.fromkeys(chosen))[:_MAX_IMAGES], threads=2) if each]
    return sorted(cards, key=lambda each: -(each["fp"] + each["fn"]))


def _thumbnail(path: Path | None, ignore_exif: bool) -> tuple[str, tuple[int, int]]:
    assert path
    pixels, size, _ = read_image(path, ignore_exif, _SIDE)
    encoded = BytesIO()
    fit_within(Image.fromarray(pixels), _SIDE).save(encoded, "JPEG", quality=_QUALITY)
    return f"data:image/jpeg;base64,{b64encode(encoded.getvalue()).decode()}", size

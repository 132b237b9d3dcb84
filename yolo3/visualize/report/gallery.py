"""The images that the page holds, with their boxes: those with the most errors, and those with suspect labels."""

from base64 import b64encode
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from yolo3.errors import Yolo3Error
from yolo3.evaluation.diagnostics.error_kinds import ErrorAnalysis, Kind
from yolo3.evaluation.ranking import places_in_runs
from yolo3.evaluation.result import Evaluation
from yolo3.io.images import fit_within, read_image
from yolo3.parallel import ordered_map, usable_cores
from yolo3.structures.boxes import Doubles, Flags, Indices

SHOWN_SUSPECTS = 12
_WORST_OVERALL, _WORST_OF_KIND = 24, 4
_MAX_IMAGES, _MAX_BOXES = 300, 300
_LARGE_IMAGES, _LARGE_SIDE, _SMALL_SIDE, _QUALITY = 60, 900, 500, 62


class _Outcomes(NamedTuple):
    """The detections that pass their threshold, and the missed objects."""

    image_ids: Indices
    kinds: Indices
    class_ids: Indices
    scores: Doubles
    boxes: Doubles
    objects: Indices  # the label that an FP lies on, or -1

    @property
    def filters(self) -> Indices:
        """A number for each pair of a class and a kind."""
        return self.class_ids * len(Kind) + self.kinds


class _Thumbnail(NamedTuple):
    source: str
    shown_size: tuple[int, int]
    scale: Doubles  # from a box to fractions of the image

    def fractions(self, box: Doubles) -> list[float]:
        return (box * self.scale).clip(0, 1).round(4).tolist()


def gallery(result: Evaluation) -> dict[str, Any]:
    outcomes, table = _outcomes(result.analysis), result.matches
    has_file = np.array([path is not None for path in result.dataset.image_paths])
    suspects = result.suspects.where(np.arange(min(SHOWN_SUSPECTS, len(result.suspects.mistakes))))
    suspect_images = table.detections.image_ids[suspects.detections].tolist()
    chosen = [image for image in suspect_images if has_file[image]]
    chosen += _worst_images(outcomes, (outcomes.kinds != Kind.CORRECT) & has_file[outcomes.image_ids])
    chosen = list(dict.fromkeys(chosen))[:_MAX_IMAGES]
    sides = [_LARGE_SIDE if place < _LARGE_IMAGES else _SMALL_SIDE for place in range(len(chosen))]
    read = ordered_map(lambda job: _thumbnail(result, *job), zip(chosen, sides, strict=True), usable_cores())
    thumbnails = {image: thumbnail for image, thumbnail in zip(chosen, read, strict=True) if thumbnail}

    def suspect(image: int, detection: int, label: int) -> dict[str, Any] | None:
        if not (thumbnail := thumbnails.get(image)):
            return None
        suggested = thumbnail.fractions(table.detections.boxes[detection])
        labelled = thumbnail.fractions(table.truth.boxes[label]) if label >= 0 else None
        return {"image": list(thumbnails).index(image), "suggested": suggested, "labelled": labelled}

    filters, totals = np.unique(outcomes.filters[outcomes.kinds != Kind.CORRECT], return_counts=True)
    return {
        "images": [_card(result, outcomes, image, thumbnail) for image, thumbnail in thumbnails.items()],
        "totals": np.column_stack([*np.divmod(filters, len(Kind)), totals]).tolist(),
        "suspects": list(map(suspect, suspect_images, suspects.detections, suspects.objects, strict=True)),
    }


def _outcomes(errors: ErrorAnalysis) -> _Outcomes:
    truth, found = errors.table.truth, errors.table.detections
    rows, missed = errors.rows[errors.shown], np.flatnonzero(errors.missed)
    objects = np.full(len(errors.rows), -1)
    objects[errors.causes.second] = errors.causes.first
    return _Outcomes(
        np.r_[found.image_ids[rows], truth.image_ids[missed]],
        np.r_[errors.kinds[errors.shown], np.full(len(missed), Kind.MISSED)],
        np.r_[found.class_ids[rows], truth.class_ids[missed]],
        np.r_[errors.scores[errors.shown], np.zeros(len(missed))],
        np.r_[found.boxes[rows], truth.boxes[missed]],
        np.r_[objects[errors.shown], np.full(len(missed), -1)],
    )


def _worst_images(outcomes: _Outcomes, wrong: Flags) -> list[int]:
    """Those with the most errors, and then enough to show each kind of error of each class."""
    image_ids, kinds, filters = outcomes.image_ids[wrong], outcomes.kinds[wrong], outcomes.filters[wrong]

    def worst(images: Indices, count: int) -> list[int]:
        errors = np.bincount(images)
        return np.argsort(-errors, kind="stable")[: min(count, np.count_nonzero(errors))].tolist()

    chosen = worst(image_ids, _WORST_OVERALL)
    for kind in Kind:
        chosen += worst(image_ids[kinds == kind], _WORST_OF_KIND)
    width = filters.max(initial=0) + 1
    image_ids, filters = np.divmod(np.unique(image_ids * width + filters), width)
    added = chosen
    while added and len(chosen) < _MAX_IMAGES:
        lacking = ~np.isin(filters, filters[np.isin(image_ids, added)])
        image_ids, filters = image_ids[lacking], filters[lacking]
        added = worst(image_ids, 1)
        chosen = chosen + added
    return chosen


def _thumbnail(result: Evaluation, image: int, side: int) -> _Thumbnail | None:
    path = result.dataset.image_paths[image]
    assert path
    try:
        pixels, size, _ = read_image(path, bool(result.run and result.run.settings.ignore_exif), side)
    except Yolo3Error:
        return None
    encoded, shown = BytesIO(), fit_within(Image.fromarray(pixels), side)
    shown.save(encoded, "JPEG", quality=_QUALITY)
    scale = np.ones(4) if result.matches.truth.normalised else 1 / np.tile(size, 2)
    return _Thumbnail(f"data:image/jpeg;base64,{b64encode(encoded.getvalue()).decode()}", shown.size, scale)


def _card(result: Evaluation, outcomes: _Outcomes, image: int, thumbnail: _Thumbnail) -> dict[str, Any]:
    truth = result.matches.truth
    own = _Outcomes(*(column[outcomes.image_ids == image] for column in outcomes))
    tally = np.bincount(own.kinds, minlength=len(Kind)).tolist()
    # Of too many boxes, the errors are kept, and the first of each class and kind before any second.
    rows = np.argsort(own.filters, kind="stable")
    rows = rows[np.lexsort((places_in_runs(own.filters[rows]), own.kinds[rows] == Kind.CORRECT))][:_MAX_BOXES]
    boxes = []
    for row in rows.tolist():
        box = {"kind": int(own.kinds[row]), "class": int(own.class_ids[row]), "score": round(own.scores[row], 2)}
        box["at"] = thumbnail.fractions(own.boxes[row])
        if (label := own.objects[row]) >= 0:
            box["label"] = {"class": int(truth.class_ids[label]), "at": thumbnail.fractions(truth.boxes[label])}
        boxes.append(box)
    return {
        "name": truth.images[image],
        "source": thumbnail.source,
        "size": thumbnail.shown_size,
        "tally": f"{tally[Kind.CORRECT]} TP, {sum(tally[Kind.DUPLICATE : Kind.MISSED])} FP, {tally[Kind.MISSED]} FN",
        "boxes": boxes,
    }

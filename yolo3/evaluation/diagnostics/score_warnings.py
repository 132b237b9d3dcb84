"""The reasons for which a correctly computed score could still mislead."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from yolo3.errors import Yolo3Error, counted, listed
from yolo3.evaluation.result import Evaluation
from yolo3.structures.class_names import loose_name, pair_classes

_DISPLAY_THRESHOLD = 0.1  # detectors are scored from 0.001 to 0.05, and shown from 0.2 or more
_SMALLEST_CAP = 20


def score_warnings(result: Evaluation) -> list[str]:
    return [
        *_about_training(result),
        *_about_scores(result),
        *_about_caps(result),
        *_about_classes(result),
        *_about_labels(result),
    ]


def _about_training(result: Evaluation) -> Iterator[str]:
    scored, left_out = result.training_images or ([], [])
    if left_out:
        images = counted(len(left_out), "image")
        yield f"Left out {images} that the model was trained on; `include_training=True` scores them too."
    if scored:
        share = f"{len(scored):,} of the {counted(result.image_count, 'image')}"
        yield f"This is a training score: the model was trained on {share}. Expect less on new images."


def _about_scores(result: Evaluation) -> Iterator[str]:
    scores = result.matches.detections.scores
    if scores is None or not len(scores):
        yield "There are no detections at all, so every AP is 0."
        return
    lowest = result.run.settings.min_score if result.run else scores.min()
    if result.run and result.run.settings.thresholds:
        yield "The detections were cut at the run's thresholds: the counts hold, but mAP is lower than the model's."
    elif scores.max() > 1:
        yield f"The scores run up to {scores.max():g}, not 1. AP is not affected, but give `score` on their scale."
    elif lowest >= _DISPLAY_THRESHOLD:
        yield (
            f"The lowest score is {lowest:g}: the detections look cut at a display threshold, which can cost 20 points"
            " of mAP. Export them down to 0.005."
        )


def _about_caps(result: Evaluation) -> Iterator[str]:
    table, run = result.matches, result.run
    if dropped := len(table.detections) - len(table.order):
        yield (
            f"COCO's cap of {table.max_detections} for each image and class cut {counted(dropped, 'detection')};"
            " `max_detections` raises it."
        )
    if run and run.capped:
        yield f"detect reached its cap of {run.settings.max_detections:,} in {counted(len(run.capped), 'image')}."
    if not run:
        sizes = np.bincount(table.detections.image_ids, minlength=1)
        full = np.count_nonzero(sizes == sizes.max())
        if sizes.max() >= _SMALLEST_CAP and full >= max(3, len(sizes) / 10):
            yield f"{full:,} images have exactly {sizes.max()} detections and none has more, as under a cap."


def _about_classes(result: Evaluation) -> Iterator[str]:
    table = result.matches
    names, detections = table.truth.class_names, np.diff(table.class_starts)
    known = pair_classes(result.run.classes, names) if result.run else []  # a class that the model has is spelt right
    unfound = sorted(set(np.flatnonzero((table.objects > 0) & (detections == 0)).tolist()) - set(known))
    if len(table.order) and unfound:
        yield f"No detection has the class {listed(names[i] for i in unfound)}: AP 0. Is it misspelt?"
    used = [name for name, objects, found in zip(names, table.objects, detections, strict=True) if objects or found]
    spellings = Counter(map(loose_name, used))
    if alike := sorted((name for name in used if spellings[loose_name(name)] > 1), key=loose_name):
        yield f"These names differ only in case or spelling, and are scored as separate classes: {listed(alike, 10)}."


def _about_labels(result: Evaluation) -> Iterator[str]:
    truth, run = result.matches.truth, result.run
    boxes = truth.boxes
    if flat := int(((boxes[:, 2] <= boxes[:, 0]) | (boxes[:, 3] <= boxes[:, 1])).sum()):
        yield f"{counted(flat, 'labelled box')} can never be found (empty or inverted); see `yolo3 labels check`."
    if not run:
        return
    if run.failures:
        yield f"detect could not read {counted(len(run.failures), 'image')}: {listed(f.image for f in run.failures)}."
    if run.official_weights and "val2017" in f"{truth.origin} {run.source}":
        yield "The official weights saw most of val2017 in training, so this is not a held-out score."
    if run.sideways and truth.image_sizes is not None and (turned := _labelled_on_raw_pixels(result)):
        yield (
            f"{counted(len(turned), 'image')} ({listed(turned, 3)}) were turned upright by their EXIF tag, but labelled"
            " unturned; run detect with `ignore_exif=True`."
        )


def _labelled_on_raw_pixels(result: Evaluation) -> list[str]:
    from yolo3.io.images import read_size

    truth, run = result.matches.truth, result.run
    assert run and truth.image_sizes is not None
    sideways, turned = {file.rpartition("/")[2] for file in run.sideways}, []
    for name, path, size in zip(truth.images, result.dataset.image_paths, truth.image_sizes.tolist(), strict=True):
        if not path or path.name not in sideways:
            continue
        try:
            width, height, is_sideways = read_size(path)
        except Yolo3Error:  # it has been moved since
            continue
        if is_sideways and width != height and size == [height, width]:
            turned.append(name)
    return turned

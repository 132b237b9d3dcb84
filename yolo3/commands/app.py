"""`app`: a model in the browser."""

import logging
from contextlib import AbstractContextManager
from typing import Unpack

from yolo3.apps.gradio_app import require_free, serving
from yolo3.apps.live import LabelledSet
from yolo3.commands.inputs import labelled_data, read_options
from yolo3.datasets.dataset import Dataset
from yolo3.errors import HEADLINES
from yolo3.inference.detector import YOLO
from yolo3.inference.engines import EngineName, Precision
from yolo3.io.files import PathLike
from yolo3.models.loading import ModelLike, ModelOptions

log, headline = logging.getLogger(__name__), logging.getLogger(HEADLINES)


def app(
    model: ModelLike | None = None,
    *,
    port: int | None = None,
    data: PathLike | Dataset | None = None,
    split: PathLike | None = None,
    images: PathLike | None = None,
    data_format: str | None = None,
    score: float = 0.3,
    iou: float = 0.45,
    engine: EngineName = "auto",
    precision: Precision = "auto",
    **options: Unpack[ModelOptions],
) -> AbstractContextManager[str]:
    """Serve the app on 127.0.0.1 for the length of a block: `with app(model) as address:`. It needs the `app` extra.

    Args:
        model: A model's name or file, or a Keras model.
        port: By default the first free one from 7860.
        data, split, images, data_format: Labelled images, as in `probe`, to show precision and recall.
        score, iou, engine, precision: As in `YOLO`.
    """
    if port is not None:
        require_free(port)
    labels = None
    if data or images:
        labels = labelled_data(data, read_options(data_format, images, options), split, "val")
        for warning in labels.warnings:
            log.warning("%s", warning)
    yolo = YOLO(model, score=score, iou=iou, engine=engine, precision=precision, **options)
    headline.info("Model: %s", yolo)
    return serving(yolo, LabelledSet(yolo, labels) if labels else None, port)

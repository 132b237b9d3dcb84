"""The callbacks by which `train` follows its plan and keeps its output folder."""

import logging
import sys
import time
from collections.abc import Mapping, Sequence
from math import isfinite
from pathlib import Path
from typing import Any, Self

from yolo3.errors import Yolo3Error
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import network_of
from yolo3.parallel import progress_bar
from yolo3.training.averaging import AverageWeights
from yolo3.training.batches import Batches
from yolo3.training.checkpoint import Checkpoint, Epoch, is_new_best
from yolo3.training.devices import undistributed
from yolo3.training.optimiser_state import optimiser_state
from yolo3.training.output import CHECKPOINT, LAST, publish

log = logging.getLogger(__name__)


class OneRun(keras.callbacks.CallbackList):  # type: ignore[misc]
    """Makes several calls of `fit` look like one, so that a callback such as CSVLogger begins and ends only once."""

    def __init__(self, callbacks: Sequence[Any], model: keras.Model, epochs: int, steps: int, verbose: int) -> None:
        settings = {"epochs": epochs, "steps": steps, "verbose": verbose}
        super().__init__(list(callbacks), add_history=True, add_progbar=bool(verbose), model=model, **settings)
        self.was_stopped, self._has_begun = False, False
        self._last_logs = None

    def on_train_begin(self, logs: Any = None) -> None:
        if not self._has_begun:
            self._has_begun = True
            super().on_train_begin(logs)

    def on_train_end(self, logs: Any = None) -> None:
        self.was_stopped, self._last_logs = self.model.stop_training, logs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._has_begun and error_type is None:
            super().on_train_end(self._last_logs)


class SetEpoch(keras.callbacks.Callback):  # type: ignore[misc]
    """A resumed run then gets the batches that an unbroken one would."""

    def __init__(self, batches: Batches, mosaic: float, mosaic_until: int) -> None:
        super().__init__()
        self._batches, self._mosaic, self._mosaic_until = batches, mosaic, mosaic_until

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._batches.epoch = epoch
        self._batches.mosaic = self._mosaic if epoch < self._mosaic_until else 0


class ProgressBar(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, title: str | None = None) -> None:
        super().__init__()
        self._title = title

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        title, steps = self._title or f"Epoch {epoch + 1}/{self.params['epochs']}", self.params["steps"]
        self._bar = progress_bar(desc=title, total=steps, unit=" batches", leave=False, disable=not sys.stderr.isatty())

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._bar.close()


class StopAtNan(keras.callbacks.Callback):  # type: ignore[misc]
    """Raises before a diverged model is validated or saved."""

    def __init__(self, output: Path, history: Sequence[Epoch]) -> None:
        super().__init__()
        self._output, self._history = output, history

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not isfinite(logs["loss"]):
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not isfinite(logs["loss"]) or not all(weights.is_finite() for weights in network_of(self.model).weights):
            kept = f"{self._output / LAST} is from epoch {epoch}" if self._history else "no model was written"
            raise Yolo3Error(f"the loss became NaN in epoch {epoch + 1}, and {kept}; try a lower `learning_rate`")


class SaveEpoch(keras.callbacks.Callback):  # type: ignore[misc]
    """Adds the epoch to the checkpoint's history, and writes the checkpoint, the models and the curves."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        averaging: AverageWeights,
        validation_images: int,
        lists: Mapping[str, bytes],
        output: Path,
    ) -> None:
        super().__init__()
        self._averaging, self._validation_images = averaging, validation_images
        self._checkpoint, self._lists, self._output = checkpoint, lists, output

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        model, history = self.model, self._checkpoint.history  # on JAX, reading `model` also fetches the variables
        network, loss, score = network_of(model), float(logs["loss"]), logs["val_map"]
        rate, is_best = float(model.optimizer.learning_rate), is_new_best(score, history, self._validation_images)
        history.append(Epoch(epoch + 1, loss, score, rate, round(self._seconds(), 1), is_best))
        checkpoint = self._checkpoint._replace(weights=self._averaging.trained, average=list(network.weights))
        checkpoint._replace(optimiser=optimiser_state(model)).save(self._output / CHECKPOINT)
        undistributed(lambda: publish(network, history, self._lists, self._output))
        figures = f"loss {loss:.2f}, validation mAP {100 * score:.2f}{' (best)' if is_best else ''}"
        log.info("Epoch %d/%d: %s, %.0f s", epoch + 1, self.params["epochs"], figures, self._seconds())

    def _seconds(self) -> float:
        return time.perf_counter() - self._started

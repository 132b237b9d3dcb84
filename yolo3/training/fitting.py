"""The fit loop: Keras's `fit`, stage by stage, with validation and checkpoints after each epoch."""

import hashlib
import logging
import sys
import time
from contextlib import closing
from dataclasses import asdict, replace
from math import isfinite
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from yolo3.errors import Yolo3Error, counted
from yolo3.evaluation.curves import mean_average_precision
from yolo3.evaluation.matching import match
from yolo3.inference.measuring import detect_for_scoring
from yolo3.models.keras.backends import mixed_precision
from yolo3.models.keras.keras_import import keras
from yolo3.models.network import Network
from yolo3.structures.box_table import BoxTable
from yolo3.training.batches import Batches
from yolo3.training.checkpoint import CHECKPOINT_VERSION, Checkpoint, Epoch, read_checkpoint
from yolo3.training.data import Examples, data_digest
from yolo3.training.devices import (
    LossScaler,
    distribution,
    gpus,
    tune_for_the_cpu,
    undistributed,
)
from yolo3.training.loss import yolo_loss
from yolo3.training.output import CHECKPOINT, LAST, check_output, publish, require_own_models, split_lists
from yolo3.training.plan import Plan, Stage
from yolo3.training.start import Start
from yolo3.training.trainable import Trainable

log = logging.getLogger(__name__)

_WARMUP_SHARE, _MAX_WARMUP_STEPS = 0.1, 300
_FINAL_RATE = {True: 0.3, False: 0.02}  # as a share of the peak, at the end of the frozen and of the last stage


def fit(
    start: Start,
    training: Examples,
    validation: Examples,
    output: Path,
    plan: Plan,
    resume: bool = False,
    force: bool = False,
) -> list[Epoch]:
    """Train, and leave the best and the last model in `output`."""
    check_output(output, resume, force)
    if not (devices := gpus()):
        tune_for_the_cpu()
    batches = Batches(training, start.network, plan.batch_size * max(1, len(devices)), plan.seed, plan.flip)
    stages = plan.stages(len(training.paths), loaded=start.loaded > 0)
    epochs = stages[-1].epochs.stop
    job = _job(start, training, validation, plan)
    saved = read_checkpoint(output / CHECKPOINT) if resume and (output / CHECKPOINT).is_file() else None
    if saved and (changed := [name for name in job if job[name] != saved.job.get(name)]):
        raise Yolo3Error(f"{output}: was started with other {' and '.join(changed)}; resume it with the same command")
    history = saved.history if saved else []
    start = start._replace(
        network=replace(start.network, trained_on=start.network.trained_on.union(training.content_ids))
    )
    if saved and saved.version > 1:
        require_own_models(output, start.network, force)
    log.info(
        "Training on %s and validating on %d, for %s, at %dx%d on %s%s",
        *(
            counted(len(training.paths), "image"),
            len(validation.paths),
            counted(epochs, "epoch"),
            *batches.canvas[::-1],
        ),
        f"{counted(len(devices), 'GPU')} in mixed precision" if devices else "the CPU",
        f"; resuming after epoch {len(history)}" if history else "",
    )

    keras.utils.set_random_seed(plan.seed)
    distributed = distribution(devices)
    with distributed(), mixed_precision(bool(devices)):
        trainable = Trainable(start.network, start.loaded, batches.canvas)
    keeper = _Keeper(trainable, training, validation, output, job, history, epochs)
    if saved:
        keeper.restore(saved)
    for stage in stages:
        if (first := max(stage.epochs.start, len(history))) >= stage.epochs.stop:
            continue
        if stage.frozen:
            trainable.train_only_new_layers(plan.freeze)
        else:
            trainable.train_from(plan.freeze)
        model = trainable.model
        with distributed():
            optimiser = trainable.optimiser(_schedule(stage, batches.per_epoch, plan.learning_rate))
            model.compile(LossScaler(optimiser) if devices else optimiser, yolo_loss(batches.slots, plan.box_loss))
            model.optimizer.build(model.trainable_variables)
        if saved and first > stage.epochs.start:
            _restore_optimiser(model.optimizer, saved, (first - stage.epochs.start) * batches.per_epoch)
        with (
            distributed(),
            closing(batches.stream(first, plan.mosaic_until(epochs))) as stream,
        ):
            model.fit(
                stream,
                initial_epoch=first,
                epochs=stage.epochs.stop,
                steps_per_epoch=batches.per_epoch,
                callbacks=[keeper],
                shuffle=False,
                verbose=0,
            )
    return history


def _restore_optimiser(optimiser: Any, saved: Checkpoint, steps_done: int) -> None:
    if saved.version == 1 and len(optimiser.variables) != len(saved.optimiser):
        # That version's first stage also trained layers that were to be frozen, so only the schedule carries over.
        optimiser.iterations.assign(steps_done)
        return
    for variable, values in zip(optimiser.variables, saved.optimiser, strict=True):
        variable.assign(values)


def validate(network: Network, examples: Examples) -> float:
    """VOC all-point mAP at IoU 0.5, through the same detector and scorer that users run."""
    detections = BoxTable.from_detections(detect_for_scoring(network, examples.table.images, examples.paths))
    return mean_average_precision(match(examples.table, detections, "voc", np.full(network.class_count, 0.5)))


def _job(start: Start, training: Examples, validation: Examples, plan: Plan) -> dict[str, Any]:
    network = start.network
    layers = hashlib.sha256(msgspec.json.encode((network.layers, network.size, network.resize, start.loaded)))
    return {
        "data": data_digest(training, validation),
        "model": layers.hexdigest(),
        "classes": list(network.class_names),
        **asdict(plan),
    }


def _schedule(stage: Stage, steps_per_epoch: int, peak: float) -> Any:
    steps = len(stage.epochs) * steps_per_epoch
    warmup = min(int(_WARMUP_SHARE * steps), _MAX_WARMUP_STEPS)
    return keras.optimizers.schedules.CosineDecay(
        peak / 50, steps - warmup, _FINAL_RATE[stage.frozen], warmup_target=peak, warmup_steps=warmup
    )


class _Keeper(keras.callbacks.Callback):  # type: ignore[misc]
    """Validates and saves after each epoch, and stops at a loss that is not a number."""

    def __init__(
        self,
        trainable: Trainable,
        training: Examples,
        validation: Examples,
        output: Path,
        job: dict[str, Any],
        history: list[Epoch],
        epochs: int,
    ) -> None:
        super().__init__()
        self._trainable, self._validation, self._output = trainable, validation, output
        self._job, self._history, self._epochs = job, history, epochs
        self._version, self._lists = CHECKPOINT_VERSION, split_lists(output, training, validation)

    def _variables(self) -> list[Any]:
        """In an order that does not depend on which are frozen."""
        return [
            each for block in self._trainable.blocks.values() for each in sorted(block.weights, key=lambda v: v.name)
        ]

    def restore(self, saved: Checkpoint) -> None:
        self._version = saved.version
        for variable, values in zip(self._variables(), saved.weights, strict=True):
            variable.assign(values)
        # A kill may have come between the checkpoint and the models.
        publish(self._trainable.network(), self._history, self._lists, self._output)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        from tqdm import tqdm

        self._started = time.perf_counter()
        title = f"Epoch {epoch + 1}/{self._epochs}"
        self._bar = tqdm(
            desc=title, total=self.params["steps"], unit=" batches", leave=False, disable=not sys.stderr.isatty()
        )

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._bar.update()
        if not isfinite(logs["loss"]):
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._bar.close()
        optimiser = self.model.optimizer  # on JAX, reading `model` also fetches the variables from the devices
        weights = [keras.ops.convert_to_numpy(variable) for variable in self._variables()]
        if not isfinite(logs["loss"]) or not all(np.isfinite(values).all() for values in weights):
            kept = f"{self._output / LAST} is from epoch {epoch}" if self._history else "no model was written"
            raise Yolo3Error(f"the loss became NaN in epoch {epoch + 1}, and {kept}; try a lower `learning_rate`")
        network = self._trainable.network()
        score = undistributed(lambda: validate(network, self._validation))
        seconds = round(time.perf_counter() - self._started, 1)
        self._history.append(Epoch(epoch + 1, float(logs["loss"]), score, float(optimiser.learning_rate), seconds))
        state = [keras.ops.convert_to_numpy(variable) for variable in optimiser.variables]
        Checkpoint(self._job, self._history, weights, state, self._version).save(self._output / CHECKPOINT)
        best = undistributed(lambda: publish(network, self._history, self._lists, self._output))
        log.info(
            "Epoch %d/%d: loss %.2f, validation mAP %.2f%s, %.0f s",
            *(
                epoch + 1,
                self._epochs,
                logs["loss"],
                100 * score,
                " (best)" * best,
                time.perf_counter() - self._started,
            ),
        )

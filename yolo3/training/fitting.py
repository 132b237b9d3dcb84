"""The loop of `train`: Keras's `fit` on the public model, loss, batches and callback, one stage after the other."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from yolo3.errors import Yolo3Error, counted
from yolo3.inference.engines import Precision
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import network_of
from yolo3.models.start import Start
from yolo3.training.averaging import AverageWeights
from yolo3.training.batches import MOSAIC_SHARE, Batches
from yolo3.training.callbacks import MeanAveragePrecision
from yolo3.training.checkpoint import Checkpoint, Epoch, read_checkpoint, require_same_job
from yolo3.training.data import Examples, data_digest
from yolo3.training.devices import Devices
from yolo3.training.finetuning import make_optimiser, set_trainable
from yolo3.training.loss import YoloLoss
from yolo3.training.optimiser_state import restore_optimiser
from yolo3.training.output import CHECKPOINT, check_output, publish, require_own_models, split_lists
from yolo3.training.plan import Plan
from yolo3.training.run_callbacks import OneRun, ProgressBar, SaveEpoch, SetEpoch, StopAtNan

log = logging.getLogger(__name__)


def fit(
    start: Start,
    training: Examples,
    validation: Examples,
    output: Path,
    plan: Plan,
    *,
    precision: Precision = "auto",
    resume: bool = False,
    force: bool = False,
    callbacks: Sequence[Any] = (),
    verbose: int = 0,
) -> list[Epoch]:
    """Train, and leave the best and the last model in `output`."""
    check_output(output, resume, force)
    for callback in callbacks:
        if isinstance(callback, keras.callbacks.ReduceLROnPlateau | keras.callbacks.LearningRateScheduler):
            raise Yolo3Error(f"train sets the learning rate itself; to use {type(callback).__name__}, call model.fit")
    saved = _checkpoint_to_resume(output, _job(start, training, validation, plan), resume)
    history, lists = saved.history, split_lists(output, training, validation)
    devices = Devices(precision)
    keras.utils.set_random_seed(plan.seed)

    model = devices.build(replace(start.network, weights=saved.average) if history else start.network)
    with devices.scope():
        loss = YoloLoss(model, plan.box_loss)
    model.get_compile_config = lambda: None  # a callback may save the model, and plain Keras lacks our optimiser
    batches = Batches(training, model, plan.batch_size * devices.count, flip=plan.flip, seed=plan.seed)
    if history:  # a kill may have come between the checkpoint and the models
        network = network_of(model)
        if saved.first_version > 1:
            require_own_models(output, network, force)
        publish(network, history, lists, output)

    stages = plan.stages(len(training.paths), loaded=start.loaded > 0)
    epochs = stages[-1].epochs.stop
    _log_start(training, validation, epochs, batches.canvas, start.network.resize, devices, len(history))
    averaging = AverageWeights(saved.weights, saved.average)
    own_callbacks = [
        SetEpoch(batches, MOSAIC_SHARE, plan.mosaic_until(epochs)),
        *([] if verbose else [ProgressBar()]),
        averaging,
        StopAtNan(output, history),
        MeanAveragePrecision(validation),
        SaveEpoch(saved, averaging, len(validation.paths), lists, output),
    ]
    with OneRun([*own_callbacks, *callbacks], model, epochs, len(batches), verbose) as run:
        for stage in stages:
            first = max(stage.epochs.start, len(history))
            if first >= stage.epochs.stop or run.was_stopped:
                continue
            set_trainable(model, start, stage, plan.freeze)
            devices.compile(model, partial(make_optimiser, model, start, stage, len(batches), plan.learning_rate), loss)
            if first > stage.epochs.start:
                restore_optimiser(model, saved, steps_done=(first - stage.epochs.start) * len(batches))
            with devices.scope():
                model.fit(batches, initial_epoch=first, epochs=stage.epochs.stop, callbacks=run, shuffle=False)
    return history


def _job(start: Start, training: Examples, validation: Examples, plan: Plan) -> dict[str, Any]:
    """Everything that must be the same for a run to be resumed."""
    network = start.network
    layers = hashlib.sha256(msgspec.json.encode((network.layers, network.size, network.resize, start.loaded)))
    return {
        "data": data_digest(training, validation),
        "model": layers.hexdigest(),
        "classes": list(network.class_names),
        **asdict(plan),
    }


def _checkpoint_to_resume(output: Path, job: dict[str, Any], resume: bool) -> Checkpoint:
    """An empty one for a new run."""
    if not (resume and (output / CHECKPOINT).is_file()):
        return Checkpoint(job, history=[], weights=[], average=[], optimiser=[])
    saved = read_checkpoint(output / CHECKPOINT)
    require_same_job(output, job, saved.job)
    return saved


def _log_start(
    training: Examples,
    validation: Examples,
    epochs: int,
    canvas: tuple[int, int],
    resize: str,
    devices: Devices,
    epochs_done: int,
) -> None:
    resuming = f"; resuming after epoch {epochs_done}" if epochs_done else ""
    log.info(
        f"Training on {counted(len(training.paths), 'image')} and validating on {len(validation.paths)},"
        f" for {counted(epochs, 'epoch')}, at {canvas[1]}x{canvas[0]} ({resize}) on {devices}{resuming}"
    )

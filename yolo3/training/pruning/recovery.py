"""Fine-tunes a network that was cut, on the labels and on the original's outputs (distillation)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from yolo3.models.heads.head import Head, Tensor
from yolo3.models.keras.decoding import flatten_head
from yolo3.models.keras.description import describe
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import keras_name, network_of
from yolo3.models.network import Network
from yolo3.models.start import Start
from yolo3.structures.boxes import Doubles
from yolo3.training.batches import Batches
from yolo3.training.data import Examples
from yolo3.training.devices import Devices
from yolo3.training.finetuning import make_optimiser, set_trainable
from yolo3.training.loss import YoloLoss
from yolo3.training.optimiser_state import squared_gradients
from yolo3.training.plan import Stage
from yolo3.training.pruning.cutting import Statistics, mixing_layers
from yolo3.training.pruning.plan import PruningPlan
from yolo3.training.pruning.progress import Candidate
from yolo3.training.run_callbacks import ProgressBar

ops = keras.ops

_DISTILLATION_WEIGHT = 3.0
_FINAL_RATE = 0.02
_SAMPLED_IMAGES, _SAMPLED_CELLS = 64, 256  # for the moments; cells of each image
_RIDGE = 1e-4


class Recovery:
    def __init__(self, original: Network, training: Examples, devices: Devices, plan: PruningPlan) -> None:
        self._devices, self._rate = devices, plan.learning_rate
        self._teacher = devices.build(original)
        self._teacher.trainable = False
        size = plan.batch_size * devices.count
        self._batches = Batches(training, self._teacher, size, flip=plan.flip, seed=plan.seed)
        self.canvas, self._trained_on = self._batches.canvas, describe(self._teacher).trained_on

    def __call__(self, network: Network, steps: range, learning: bool = True) -> Candidate:
        """`steps` are the numbers of the batches, counted through the epochs."""
        rate = self._rate if learning else 0.0
        model = self._devices.build(network)
        start, stage = Start(network, len(network.weighted_layers), ""), Stage(range(1), False, _FINAL_RATE)
        set_trainable(model, start, stage, freeze=0)
        with self._devices.scope():
            student = _Student(model, self._teacher, network)
        self._devices.compile(student, partial(make_optimiser, model, start, stage, len(steps), rate), None)
        with self._devices.scope():
            callbacks = [ProgressBar("Fine-tuning"), keras.callbacks.TerminateOnNaN()]
            student.fit(_Steps(self._batches, steps), shuffle=False, verbose=0, callbacks=callbacks)
        tuned = replace(network, weights=network_of(model).weights, trained_on=self._trained_on)
        return Candidate(tuned, self._statistics(model, student, network))

    def _statistics(self, model: keras.Model, student: keras.Model, network: Network) -> dict[int, Statistics]:
        places = mixing_layers(network)
        convolutions = [model.get_layer(keras_name(*place[:2])) for place in places]
        probe = keras.Model(model.inputs, [each.input for each in convolutions])
        random = np.random.default_rng(0)
        samples: list[list[Doubles]] = [[] for _ in places]
        for step in range(max(1, _SAMPLED_IMAGES // self._batches.batch_size)):
            images, _ = self._batches.at_step(step)
            for rows, inputs in zip(samples, keras.tree.flatten(probe([images])), strict=True):
                cells = ops.reshape(inputs, (-1, inputs.shape[-1]))
                chosen = random.permutation(cells.shape[0])[: _SAMPLED_CELLS * len(images)]
                rows.append(ops.convert_to_numpy(ops.cast(ops.take(cells, chosen, axis=0), "float32")))
        gradients = squared_gradients(student)
        return {
            place.number: Statistics(_moments(rows, conv.groups), gradients[conv.kernel.path].sum(axis=(0, 1, 2)))
            for place, conv, rows in zip(places, convolutions, samples, strict=True)
        }


def _moments(parts: Sequence[Doubles], groups: int) -> Doubles:
    """With a ridge, which grows where there are few samples for each channel."""
    samples = np.concatenate(parts).astype(np.float64)
    count, channels = samples.shape
    same_group = np.kron(np.eye(groups), np.ones((channels // groups,) * 2))
    moments = samples.T @ samples / count * same_group
    squares = moments.diagonal() + 1e-6 * moments.diagonal().mean() + 1e-12  # a dead channel has none
    return moments + np.diag(squares * (_RIDGE + 0.01 * channels / count))


class _Steps(keras.utils.PyDataset):  # type: ignore[misc]
    def __init__(self, batches: Batches, steps: range) -> None:
        super().__init__(workers=batches.workers)
        self._batches, self._steps = batches, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, index: int) -> Any:
        return self._batches.at_step(self._steps[index])


class _Student(keras.Model):  # type: ignore[misc]
    def __init__(self, model: keras.Model, teacher: keras.Model, network: Network) -> None:
        super().__init__(name="student")
        self.model, self.teacher = model, teacher
        self._heads, self._on_labels = tuple(network.heads), YoloLoss(network)
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> list[Tensor]:
        return keras.tree.flatten(self.model(images, training=training))

    def compute_loss(self, x: Tensor, y: Any, y_pred: Any, sample_weight: None = None, training: bool = True) -> Tensor:
        on_labels = sum(self._on_labels.terms(y, y_pred).values())
        outputs = zip(y_pred, keras.tree.flatten(self.teacher(x)), self._heads, strict=True)
        on_teacher = sum(_distillation(own, ops.stop_gradient(wanted), head) for own, wanted, head in outputs)
        return ops.mean(on_labels + _DISTILLATION_WEIGHT * on_teacher)


def _distillation(own: Tensor, wanted: Tensor, head: Head) -> Tensor:
    return ops.sum(head.distillation_loss(ops, flatten_head(own, head), flatten_head(wanted, head)), axis=1)

"""A running average of the weights, which is steadier and usually better than those of any one step."""

from collections.abc import Sequence
from typing import Any

from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import assign_weights, network_of
from yolo3.models.weights import LayerWeights

_SAMPLES_IN_AN_EPOCH = 4  # neighbouring steps differ too little to be worth a copy
_RECENCY = 8  # the average spans about the last eighth of the samples so far


class AverageWeights(keras.callbacks.Callback):  # type: ignore[misc]
    """Between epochs the model holds the average, so that the later callbacks validate and save that.

    Meanwhile `trained` has the weights from which training goes on.
    """

    def __init__(self, trained: Sequence[LayerWeights] = (), average: Sequence[LayerWeights] = ()) -> None:
        super().__init__()
        self.trained, self._average = list(trained), list(average)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch
        if self.trained:
            assign_weights(self.model, self.trained)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        before, after = (done * _SAMPLES_IN_AN_EPOCH // self.params["steps"] for done in (batch, batch + 1))
        if before < after < _SAMPLES_IN_AN_EPOCH:
            self._add_sample(self._epoch * _SAMPLES_IN_AN_EPOCH + after)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._add_sample((epoch + 1) * _SAMPLES_IN_AN_EPOCH)
        assign_weights(self.model, self._average)

    def _add_sample(self, number: int) -> None:
        self.trained = list(network_of(self.model).weights)
        share = min(1, _RECENCY / number)
        pairs = zip(self._average or self.trained, self.trained, strict=True)
        self._average = [_towards(old, new, share) for old, new in pairs]


def _towards(old: LayerWeights, new: LayerWeights, share: float) -> LayerWeights:
    target = new.named()
    return LayerWeights.by_name(**{name: each + share * (target[name] - each) for name, each in old.named().items()})

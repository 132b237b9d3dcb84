"""`[Gaussian_yolo]` (Choi et al., 2019): a YOLOv3 head that also says how unsure it is of each box."""

from typing import Any, ClassVar

from yolo3.models.heads.head import BoxLoss, Ops, Priors, Tensor, Terms, Truth
from yolo3.models.heads.yolo import Yolo

_DEVIATION_FLOOR = 0.1  # without it, the likelihood of a well-placed box has no limit
_LIKELIHOOD_WEIGHT = 0.25  # a mean over the four values


class GaussianYolo(Yolo, frozen=True):
    """Each of x, y, width and height is followed by its standard deviation."""

    usual_resize = "stretch"
    neutral_values: ClassVar = {"yolo_point": "center"}
    box_depth = 8

    @classmethod
    def kind(cls) -> str:
        return "Gaussian_yolo"

    def scores(self, ops: Ops, predictions: Tensor) -> Tensor:
        x, y, width, height = _deviations(ops, predictions)
        return super().scores(ops, predictions) * ((x + y + width + height) * -0.25 + 1)

    def _box_values(self, ops: Ops, predictions: Tensor) -> tuple[Tensor, Tensor]:
        x, y, width, height = (predictions[..., at : at + 1] for at in (0, 2, 4, 6))
        return ops.concatenate([x, y], axis=-1), ops.concatenate([width, height], axis=-1)

    def object_loss(self, ops: Any, predictions: Tensor, priors: Priors, truth: Truth, box_loss: BoxLoss) -> Terms:
        """The paper's box loss is the negative log likelihood. Beside CIoU, that trains only the deviations."""
        terms = super().object_loss(ops, predictions, priors, truth, "ciou")
        in_cell, log_size = self._geometry(ops, predictions)[0], self._box_values(ops, predictions)[1]
        centre_errors = truth.centres / priors.cell_size - priors.cells - in_cell
        errors = ops.concatenate([centre_errors, ops.log(truth.sizes / priors.anchors) - log_size], axis=-1)
        if box_loss == "ciou":
            errors = ops.stop_gradient(errors)
        deviations = ops.concatenate(_deviations(ops, predictions), axis=-1) + _DEVIATION_FLOOR
        surprise = ops.square(errors / deviations) / 2 + ops.log(deviations / _DEVIATION_FLOOR)
        box = _LIKELIHOOD_WEIGHT * ops.sum(surprise, axis=-1)
        return terms._replace(box=box + terms.box if box_loss == "ciou" else box)


def _deviations(ops: Ops, predictions: Tensor) -> list[Tensor]:
    return [ops.sigmoid(predictions[..., at : at + 1]) for at in (1, 3, 5, 7)]

"""`[region]`: the head of YOLOv2."""

from typing import Any, ClassVar, Self

from yolo3.models.anchors import format_anchors, parse_anchors
from yolo3.models.darknet.section import Section
from yolo3.models.heads.head import CellSize, Ops, Tensor
from yolo3.models.heads.yolo import Yolo


class Region(Yolo, frozen=True):
    """Every anchor is on one grid, and is counted in its cells."""

    softmax: bool = True

    training_keys = (
        *("bias_match", "rescore", "thresh", "absolute"),
        *("object_scale", "noobject_scale", "class_scale", "coord_scale", "mask_scale"),
    )
    neutral_values: ClassVar = {"coords": "4"} | dict.fromkeys(("classfix", "background", "log", "sqrt"), "0")

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        anchors, count = section.take("anchors", parse_anchors), section.take("num", int, 1)
        if not 0 < count <= len(anchors):
            raise section.error(f"has num={count}, but {len(anchors)} anchors")
        softmax = bool(section.take("softmax", int, 0))
        return cls(section.take("classes", int, 20), anchors[:count], tuple(range(count)), softmax=softmax)

    def cfg_keys(self, index: int) -> dict[str, Any]:
        counts = {"classes": self.classes, "coords": 4, "num": self.anchor_count}
        return {"anchors": format_anchors(self.anchors), **counts, "softmax": int(self.softmax)}

    def anchor_unit(self, cell_size: CellSize) -> CellSize:
        return cell_size

    def _class_shares(self, ops: Ops, logits: Tensor) -> Tensor:
        return ops.softmax(logits) if self.softmax else super()._class_shares(ops, logits)

    def _class_loss(self, ops: Any, logits: Tensor, truth: Tensor) -> Tensor:
        if not self.softmax:
            return super()._class_loss(ops, logits, truth)
        return ops.logsumexp(logits, axis=-1) - ops.sum(truth * logits, axis=-1)

"""One image's NMS as ONNX nodes."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from yolo3.models.exported import Nms, candidate_limit
from yolo3.models.onnx.builder import OnnxBuilder

_TINY = 1e-7


class Rows(NamedTuple):
    """Best first."""

    boxes: str
    scores: str
    class_ids: str

    def take(self, graph: OnnxBuilder, flags: str, most: int = 2**31 - 1) -> Rows:
        rows = graph.node("Slice", graph.node("Squeeze", graph.node("NonZero", flags), [0]), [0], [most])
        return Rows(*(graph.node("Gather", column, rows) for column in self))


def suppress(graph: OnnxBuilder, boxes: str, scores: str, nms: Nms, exponent: float | None) -> Rows:
    """From (n, 4) and (n, classes). `exponent` is the head's `distance_exponent`."""
    node, classes = graph.node, len(nms.scores)
    passes = node("GreaterOrEqual", scores, graph.constant(nms.scores))
    count = node("ReduceSum", graph.cast(passes, TensorProto.INT64), keepdims=0)
    # At least one, so that no tensor is empty. One that does not pass has the score -1.
    wanted = node("Min", node("Max", count, [1]), candidate_limit(nms.max_detections))
    best, pairs = graph.best(node("Reshape", node("Where", passes, scores, graph.constant(-1)), [-1]), wanted)
    rows = Rows(node("Gather", boxes, node("Div", pairs, classes)), best, node("Mod", pairs, classes))
    alive = _plain(graph, rows, nms) if exponent is None else _by_distance(graph, rows, nms.iou, exponent)
    return rows.take(graph, node("And", alive, node("GreaterOrEqual", best, graph.constant(0))), nms.max_detections)


def _plain(graph: OnnxBuilder, rows: Rows, nms: Nms) -> str:
    node = graph.node
    # Ranks in place of the scores leave no ties, and are above 0, which OpenCV needs of the threshold.
    ranks = graph.cast(node("Range", node("Size", rows.scores), 0, -1))
    every_class = graph.constant(np.arange(len(nms.scores)).reshape(1, -1, 1).tolist(), np.int64)
    by_class = node("Where", node("Equal", rows.class_ids, every_class), ranks, graph.constant(0))
    limits = [nms.max_detections], graph.constant([nms.iou]), graph.constant([0.5])
    kept = node("Gather", node("NonMaxSuppression", node("Unsqueeze", rows.boxes, [0]), by_class, *limits), 2, axis=1)
    marked = node("ScatterElements", rows.class_ids, kept, node("Expand", [-1], node("Shape", kept)))
    return node("Less", marked, 0)


def _by_distance(graph: OnnxBuilder, rows: Rows, iou: float, exponent: float) -> str:
    """ONNX has no DIoU-NMS. As in `inference.nms`, only the last round's survivors suppress, until nothing changes."""
    node, tiny = graph.node, graph.constant(_TINY)

    def pairs(kind: str, values: str) -> str:
        return node(kind, node("Unsqueeze", values, [1]), values)

    def squared_length(x: str, y: str) -> str:
        return node("Add", node("Mul", x, x), node("Mul", y, y))

    left, top, right, bottom = (node("Gather", rows.boxes, side, axis=1) for side in range(4))
    axes = (left, right), (top, bottom)
    shared = node("Mul", *(node("Relu", node("Sub", pairs("Min", high), pairs("Max", low))) for low, high in axes))
    areas = node("Mul", *(node("Sub", high, low) for low, high in axes))
    overlap = node("Div", shared, node("Add", node("Sub", pairs("Add", areas), shared), tiny))
    between = squared_length(*(pairs("Sub", node("Mean", low, high)) for low, high in axes))
    diagonal = squared_length(*(node("Sub", pairs("Max", high), pairs("Min", low)) for low, high in axes))
    penalty = node("Pow", node("Div", between, node("Add", diagonal, tiny)), graph.constant(exponent))
    is_close = node(
        "And", node("Greater", node("Sub", overlap, penalty), graph.constant(iou)), pairs("Equal", rows.class_ids)
    )
    conflicts = node("Trilu", graph.cast(is_close), 1)  # the better box is the row

    def step(body: OnnxBuilder, alive: str) -> tuple[str, str]:
        updated = body.cast(body.node("Less", body.node("MatMul", alive, conflicts), body.constant(0.5)))
        change = body.node("ReduceL1", body.node("Sub", updated, alive), keepdims=0)
        return body.cast(change, TensorProto.BOOL), updated

    everyone = node("Expand", graph.constant(1), node("Shape", rows.scores))
    return graph.cast(graph.repeat(graph.constant(True, bool), everyone, TensorProto.FLOAT, step), TensorProto.BOOL)

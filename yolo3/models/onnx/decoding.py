"""Box decoding as ONNX nodes, for programs that run an exported model without this package."""

from yolo3.models.heads.head import CellSize, Head, Priors
from yolo3.models.onnx.builder import OnnxBuilder
from yolo3.models.onnx.values import LAST_AXIS, OnnxOps, Value


def decode_head(graph: OnnxBuilder, raw: str, head: Head, cell_size: CellSize) -> tuple[str, str]:
    """(batch, boxes, 4) corners in input pixels, and (batch, boxes, classes) scores."""
    node = graph.node

    def positions(axis: int) -> Value:
        """0, 1, 2 and so on along the rows or the columns."""
        steps = graph.cast(node("Range", 0, node("Gather", node("Shape", raw), axis), 1))
        return Value(graph, node("Reshape", steps, [-1, *[1] * (LAST_AXIS - axis)]))

    predictions, rows, columns = _predictions(graph, raw, head), positions(1), positions(2)
    cells = columns * (1, 0) + rows * (0, 1)
    boxes = head.boxes(OnnxOps(), predictions, Priors(cells, cell_size, head.own_anchors(cell_size)))
    scores = head.scores(OnnxOps(), predictions)
    return node("Reshape", boxes.name, [0, -1, 4]), node("Reshape", scores.name, [0, -1, head.classes])


def decode_likely(graph: OnnxBuilder, raw: str, head: Head, cell_size: CellSize, lowest: float) -> tuple[str, str]:
    """Of one image, just the predictions whose score bound is above `lowest`: (boxes, 4) and (boxes, classes)."""
    node, predictions = graph.node, _predictions(graph, raw, head)
    bounds = node("Reshape", head.score_bound(predictions).name, [-1])
    is_likely = node("Greater", node("Slice", bounds, [1], [2**31 - 1]), graph.constant(lowest))
    with_the_first = node("Concat", graph.constant([True], bool), is_likely, axis=0)  # so that no tensor is empty
    slots = node("Reshape", node("NonZero", with_the_first), [-1])

    rows = node("Gather", node("Reshape", predictions.name, [1, 1, 1, -1, head.depth]), slots, axis=3)
    likely = Value(graph, rows, head.depth)
    cell, columns = node("Unsqueeze", node("Div", slots, head.anchor_count), [1]), node("Shape", raw, start=2, end=3)
    cells = graph.cast(node("Concat", node("Mod", cell, columns), node("Div", cell, columns), axis=1))
    anchors = node("Gather", graph.constant(head.own_anchors(cell_size)), node("Mod", slots, head.anchor_count))
    boxes = head.boxes(OnnxOps(), likely, Priors(Value(graph, cells), cell_size, Value(graph, anchors)))
    return node("Reshape", boxes.name, [-1, 4]), node(
        "Reshape", head.scores(OnnxOps(), likely).name, [-1, head.classes]
    )


def _predictions(graph: OnnxBuilder, raw: str, head: Head) -> Value:
    cell = Value(graph, graph.node("Reshape", raw, [0, 0, 0, 1, head.channels]), head.channels)
    spread = head.side_by_side(OnnxOps(), cell).name
    return Value(graph, graph.node("Reshape", spread, [0, 0, 0, head.anchor_count, head.depth]), head.depth)

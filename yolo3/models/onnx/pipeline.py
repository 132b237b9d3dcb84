"""Puts what a recipe asks for around a network's ONNX graph: padding or resizing, decoding, and NMS."""

import onnx
from onnx import TensorProto, helper

from yolo3.models.exported import Nms, Recipe
from yolo3.models.heads.head import head_name, lowest_bound
from yolo3.models.network import Network
from yolo3.models.onnx.builder import OnnxBuilder
from yolo3.models.onnx.decoding import decode_head, decode_likely
from yolo3.models.onnx.letterbox import Fitted, fit_image, pad_to_stride
from yolo3.models.onnx.nms import suppress
from yolo3.models.onnx.onnx_file import NETWORK_INPUT

_describe = helper.make_tensor_value_info


def wrap(model: onnx.ModelProto, network: Network, recipe: Recipe) -> onnx.ModelProto:
    """Changes `model`, which is from `build_onnx` and may since have been quantized."""
    graph, before, after = model.graph, OnnxBuilder(prefix="before_"), OnnxBuilder(prefix="after_")
    outputs = []
    if recipe.nms:
        fitted = fit_image(before, "image", network, recipe.resizes)
        before.named(fitted.planes, NETWORK_INPUT)
        sides = ("height", "width") if recipe.resizes else network.size
        graph.input[0].CopyFrom(_describe("image", TensorProto.UINT8, [1, *sides, 3]))
        outputs = _final_boxes(after, network, recipe.nms, fitted)
    elif network.takes_any_size:
        before.named(pad_to_stride(before, "image", network.stride), NETWORK_INPUT)
    if recipe.decode:
        outputs = _every_box(after, network)

    for node in graph.node if before.nodes else ():
        node.input[:] = [NETWORK_INPUT if name == "image" else name for name in node.input]
    nodes = [*before.nodes, *graph.node, *after.nodes]
    del graph.node[:]
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    graph.initializer.extend(each for each in (*before.constants, *after.constants) if each.name in used)
    if before.nodes:  # without its count of channels, ONNX Runtime picks slower kernels
        shape = [
            1 if recipe.nms else "batch",
            network.channels,
            *(network.size if network.has_fixed_size else (None, None)),
        ]
        graph.value_info.append(_describe(NETWORK_INPUT, TensorProto.FLOAT, shape))
    if outputs:
        del graph.output[:]
        graph.output.extend(outputs)
    if recipe.fixed_size:
        for value in (*graph.input, *graph.output):
            value.type.tensor_type.shape.dim[0].dim_value = 1
    return model


def _every_box(graph: OnnxBuilder, network: Network) -> list[onnx.ValueInfoProto]:
    heads = enumerate(zip(network.heads, network.cell_sizes, strict=True))
    results = [decode_head(graph, head_name(number), head, cell_size) for number, (head, cell_size) in heads]
    boxes, scores = (graph.node("Concat", *each, axis=1) for each in zip(*results, strict=True))
    grids = zip(network.heads, network.head_shapes, strict=True)
    count = sum(head.anchor_count * grid.height * grid.width for head, grid in grids) if network.has_fixed_size else "n"
    return [
        _describe(graph.named(boxes, "boxes"), TensorProto.FLOAT, ["batch", count, 4]),
        _describe(graph.named(scores, "scores"), TensorProto.FLOAT, ["batch", count, network.class_count]),
    ]


def _final_boxes(graph: OnnxBuilder, network: Network, nms: Nms, fitted: Fitted) -> list[onnx.ValueInfoProto]:
    node, lowest = graph.node, lowest_bound(min(nms.scores))
    heads = enumerate(zip(network.heads, network.cell_sizes, strict=True))
    results = [decode_likely(graph, head_name(number), head, cell_size, lowest) for number, (head, cell_size) in heads]
    boxes, scores = (node("Concat", *each, axis=0) for each in zip(*results, strict=True))
    rows = suppress(graph, boxes, scores, nms, network.heads[-1].distance_exponent)

    original, resized, offset = (graph.cast(node("Gather", pair, [1, 0, 1, 0])) for pair in fitted[1:])
    boxes = node(
        "Min", node("Relu", node("Mul", node("Sub", rows.boxes, offset), node("Div", original, resized))), original
    )
    left, top, right, bottom = (node("Gather", boxes, side, axis=1) for side in range(4))
    rows = rows._replace(boxes=boxes).take(graph, node("And", node("Less", left, right), node("Less", top, bottom)))

    count, most = node("Shape", rows.scores), nms.max_detections
    room = node("Sub", [most], count)

    def output(name: str, column: str, kind: int, *rest: int) -> onnx.ValueInfoProto:
        zeros = node(
            "Expand", graph.cast(graph.constant(0), kind), node("Concat", room, [*rest], axis=0) if rest else room
        )
        padded = node("Unsqueeze", node("Concat", graph.cast(column, kind), zeros, axis=0), [0])
        return _describe(graph.named(padded, name), kind, [1, most, *rest])

    return [
        output("boxes", rows.boxes, TensorProto.FLOAT, 4),
        output("scores", rows.scores, TensorProto.FLOAT),
        output("class_ids", rows.class_ids, TensorProto.INT32),
        _describe(graph.named(graph.cast(count, TensorProto.INT32), "count"), TensorProto.INT32, [1]),
    ]

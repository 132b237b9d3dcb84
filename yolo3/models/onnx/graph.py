"""The ONNX graph of a `Network`, with batch norm folded into the convolutions."""

from typing import Any

import onnx
from onnx import TensorProto, helper, numpy_helper

from yolo3.errors import Yolo3Error
from yolo3.models.heads import Yolo, head_name
from yolo3.models.layers.joining import Route, Shortcut
from yolo3.models.layers.layer import LEAKY_SLOPE, Activation, Shape
from yolo3.models.layers.spatial import Dropout, MaxPool, Upsample
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network
from yolo3.models.onnx.builder import OnnxBuilder, Store
from yolo3.models.onnx.decoding import decode_head
from yolo3.models.onnx.winograd import winograd_convolution
from yolo3.models.weights import Floats

_OPSET, _IR_VERSION = 18, 8


def build_onnx(
    network: Network, winograd: bool = False, decoded: bool = False, store: Store = numpy_helper.from_array
) -> onnx.ModelProto:
    """RGB in 0..1, channels first, any size, to one raw, channels-last output for each head.

    With `decoded` the outputs are `boxes` and `scores` instead.
    With `winograd` the graph does less arithmetic, is larger, and takes one image at a time.
    `store` makes the tensor for each large constant, and may keep its data outside the graph.
    """
    graph = OnnxBuilder(store)
    batch = 1 if winograd else "batch"
    tensor = "image"
    outputs: list[str] = []
    heads: list[onnx.ValueInfoProto] = []
    weights = iter(network.weights)
    widths = [shape.channels for shape in network.shapes]
    for layer, before in zip(network.layers, [Shape(network.channels, *network.size), *network.shapes], strict=False):
        match layer:
            case Convolutional():
                kernel, bias = next(weights).folded(network.epsilon)
                faster = winograd_convolution(graph, tensor, layer, before, kernel, bias) if winograd else None
                tensor = faster or _convolution(graph, tensor, layer, kernel, bias)
                tensor = _activate(graph, tensor, layer.activation)
            case Shortcut():
                other = _channels(graph, outputs[layer.source], widths[layer.source], 0, before.channels)
                other = (graph.as_table if tensor in graph.tables else graph.as_planes)(other)
                tensor = _activate(graph, graph.node("Add", tensor, other), layer.activation)
            case Route():
                shares = [(source, widths[source] // layer.groups) for source in layer.sources]
                parts = [_channels(graph, outputs[at], widths[at], layer.group_id * size, size) for at, size in shares]
                tensor = graph.node("Concat", *map(graph.as_planes, parts), axis=1) if parts[1:] else parts[0]
            case MaxPool():
                window = _window(layer.size, layer.stride, layer.padding)
                tensor = graph.node("MaxPool", graph.as_planes(tensor), **window)
            case Upsample():
                scales = graph.constant([1, 1, layer.stride, layer.stride])
                nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                tensor = graph.node("Resize", graph.as_planes(tensor), "", scales, **nearest)
            case Yolo():
                name = graph.named(graph.channels_last(tensor), head_name(len(heads)))
                heads.append(_value(name, [batch, f"rows_{len(heads)}", f"columns_{len(heads)}", before.channels]))
            case Dropout():
                pass
            case _:
                raise Yolo3Error(f"layer {len(outputs)}: [{layer.kind()}] cannot be built in ONNX")
        outputs.append(tensor)
    if decoded:
        results = [
            decode_head(graph, raw.name, head, cell_size)
            for raw, head, cell_size in zip(heads, network.heads, network.cell_sizes, strict=True)
        ]
        boxes, scores = (graph.node("Concat", *each, axis=1) for each in zip(*results, strict=True))
        heads = [
            _value(graph.named(boxes, "boxes"), [batch, "count", 4]),
            _value(graph.named(scores, "scores"), [batch, "count", network.class_count]),
        ]
    image = _value("image", [batch, network.channels, "height", "width"])
    return helper.make_model(
        helper.make_graph(graph.nodes, "yolo", [image], heads, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


def _value(name: str, shape: list[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _convolution(graph: OnnxBuilder, tensor: str, layer: Convolutional, kernel: Floats, bias: Floats) -> str:
    inputs = graph.as_planes(tensor), graph.constant(kernel), graph.constant(bias)
    return graph.node("Conv", *inputs, group=layer.groups, **_window(layer.size, layer.stride, 2 * layer.padding))


def _window(size: int, stride: int, padding: int) -> dict[str, Any]:
    before, after = padding // 2, padding - padding // 2
    return {"kernel_shape": [size, size], "strides": [stride, stride], "pads": [before, before, after, after]}


def _activate(graph: OnnxBuilder, tensor: str, activation: Activation) -> str:
    match activation:
        case "linear":
            return tensor
        case "leaky":
            return graph.node("LeakyRelu", tensor, alpha=LEAKY_SLOPE)
        case "relu6":
            return graph.node("Clip", tensor, graph.constant(0), graph.constant(6))
        case "swish":
            return graph.node("Mul", tensor, graph.node("Sigmoid", tensor))
    return graph.node({"relu": "Relu", "logistic": "Sigmoid", "mish": "Mish"}[activation], tensor)


def _channels(graph: OnnxBuilder, tensor: str, available: int, start: int, count: int) -> str:
    """`count` channels from `start`, with zeros where there are too few."""
    if count == available:
        return tensor
    tensor = graph.as_planes(tensor)
    if count > available:
        return graph.node("Pad", tensor, [0, 0, 0, 0, 0, count - available, 0, 0])
    return graph.node("Slice", tensor, [start], [start + count], [1])

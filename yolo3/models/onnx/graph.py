"""The ONNX graph of a `Network`, with batch norm folded into the convolutions."""

from typing import Any

import onnx
from onnx import TensorProto, helper, numpy_helper

from yolo3.errors import Yolo3Error
from yolo3.models.heads.detection import Detection
from yolo3.models.heads.head import Head, head_name
from yolo3.models.layers.joining import Route, Sam, ScaleChannels, Shortcut
from yolo3.models.layers.layer import LEAKY_SLOPE, Activation, Shape
from yolo3.models.layers.spatial import AvgPool, Crop, Dropout, MaxPool, Reorg3d, Upsample
from yolo3.models.layers.weighted import Connected, Convolutional, Local
from yolo3.models.network import Network
from yolo3.models.onnx import moves
from yolo3.models.onnx.builder import OnnxBuilder, Store
from yolo3.models.onnx.winograd import winograd_convolution
from yolo3.models.weights import Floats

_OPSET, _IR_VERSION = 18, 8


def build_onnx(network: Network, winograd: bool = False, store: Store = numpy_helper.from_array) -> onnx.ModelProto:
    """RGB in 0..1, channels first, to one raw, channels-last output for each head.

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
    for layer, before in zip(network.graph_layers, network.input_shapes, strict=True):
        match layer:
            case Convolutional():
                kernel, bias = next(weights).folded(network.epsilon)
                faster = winograd_convolution(graph, tensor, layer, before, kernel, bias) if winograd else None
                tensor = faster or _convolution(graph, tensor, layer, kernel, bias)
            case Connected():
                tensor = _connected(graph, graph.as_planes(tensor), *next(weights).folded(network.epsilon))
            case Local():
                tensor = _local(graph, graph.as_planes(tensor), layer, before, *next(weights).folded(network.epsilon))
            case Shortcut():
                other = moves.channels(graph, outputs[layer.source], widths[layer.source], 0, before.channels)
                tensor = graph.node(
                    "Add", tensor, (graph.as_table if tensor in graph.tables else graph.as_planes)(other)
                )
            case ScaleChannels() | Sam():
                tensor = graph.node("Mul", graph.as_planes(outputs[layer.source]), graph.as_planes(tensor))
            case Route():
                tensor = moves.route(graph, [(outputs[source], widths[source]) for source in layer.sources], layer)
            case MaxPool():
                window = _window(layer.size, layer.stride, layer.padding)
                tensor = graph.node("MaxPool", graph.as_planes(tensor), **window)
            case AvgPool():
                tensor = graph.node("GlobalAveragePool", graph.as_planes(tensor))
            case Upsample():
                scales = graph.constant([1, 1, layer.stride, layer.stride])
                nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                tensor = graph.node("Resize", graph.as_planes(tensor), "", scales, **nearest)
            case Reorg3d():
                tensor = moves.reorganise(graph, graph.as_planes(tensor), layer, before)
            case Crop():
                tensor = moves.crop(graph, graph.as_planes(tensor), layer, before)
            case Head():
                raw = (
                    moves.as_cells(graph, tensor, layer)
                    if isinstance(layer, Detection)
                    else graph.channels_last(tensor)
                )
                grid = network.head_shapes[len(heads)]
                sides = grid[1:3] if network.has_fixed_size else (f"rows_{len(heads)}", f"columns_{len(heads)}")
                heads.append(_value(graph.named(raw, head_name(len(heads))), [batch, *sides, layer.channels]))
            case Dropout():
                pass
            case _:
                raise Yolo3Error(f"layer {len(outputs)}: [{layer.kind()}] cannot be built in ONNX")
        tensor = _activate(graph, tensor, getattr(layer, "activation", "linear"))
        outputs.append(tensor)
    sides = network.size if network.has_fixed_size else ("height", "width")
    image = _value("image", [batch, network.channels, *sides])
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


def _connected(graph: OnnxBuilder, planes: str, kernel: Floats, bias: Floats) -> str:
    vector = graph.node("Gemm", graph.node("Flatten", planes), graph.constant(kernel), graph.constant(bias), transB=1)
    return graph.node("Reshape", vector, [0, len(bias), 1, 1])


def _local(graph: OnnxBuilder, planes: str, layer: Local, before: Shape, kernel: Floats, bias: Floats) -> str:
    """One matrix product for each location."""
    node, after = graph.node, layer.output_shape(before, ())
    padded = node("Pad", planes, [0, 0, layer.pad, layer.pad] * 2)
    windows = node("Reshape", moves.patches(graph, padded, layer.size, layer.stride), [0, -1, len(kernel)])
    matrices = graph.constant(kernel.transpose(0, 3, 4, 2, 1).reshape(len(kernel), -1, layer.filters))
    products = node("MatMul", node("Transpose", windows, perm=[2, 0, 1]), matrices)
    sums = node("Add", node("Transpose", products, perm=[1, 2, 0]), graph.constant(bias))
    return node("Reshape", sums, [0, *after[:3]])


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

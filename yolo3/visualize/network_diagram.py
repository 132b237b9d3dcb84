"""An image of a network's layers, for `convert`'s `plot_model`."""

from matplotlib.figure import Figure

from yolo3.models.heads.head import Head
from yolo3.models.heads.yolo import Yolo
from yolo3.models.layers.layer import Layer
from yolo3.models.layers.spatial import MaxPool
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network
from yolo3.visualize.canvas import BLUE, INK, VERMILION, png


def _describe(layer: Layer) -> str:
    match layer:
        case Convolutional():
            return f"conv {layer.size}x{layer.size}/{layer.stride}, {layer.activation}"
        case MaxPool():
            return f"maxpool {layer.size}x{layer.size}/{layer.stride}"
        case Yolo():
            return f"{layer.kind()}, mask {layer.mask_text}"
    return layer.kind()


@png
def diagram(network: Network) -> Figure:
    count = len(network.layers)
    figure = Figure((7, 0.3 + 0.2 * count))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(count, -1))
    axes.axis("off")
    for index, (layer, shape) in enumerate(zip(network.layers, network.shapes, strict=True)):
        style = {"va": "center", "size": 9, "color": VERMILION if isinstance(layer, Head) else INK}
        for x, text in (
            (0.03, str(index)),
            (0.1, _describe(layer)),
            (0.38, str(shape)),
        ):
            axes.text(x, index, text, fontdict=style)
        for source in layer.earlier_inputs:
            bend = -min(0.9, 22 / (index - source))
            arrow = {"arrowstyle": "->", "color": BLUE, "connectionstyle": f"arc3,rad={bend}"}
            axes.annotate("", (0.56, index), (0.56, source), arrowprops=arrow)
    return figure

"""The images of `anchors` and `train`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from yolo3.inference.letterbox import prepare
from yolo3.io.images import LoadedImage, Pixels
from yolo3.models.network import Network
from yolo3.structures.boxes import Doubles
from yolo3.training.checkpoint import Epoch, best_epoch
from yolo3.training.targets import assign
from yolo3.visualize.canvas import BLUE, GREY, INK, ORANGE, PINK, SKY, VERMILION, framed, png, shortened

_HEAD_COLOURS = (ORANGE, SKY, PINK, "#f0e442")
_MAX_DOTS = 5000


def _in_pixels(network: Network) -> Doubles:
    return np.multiply(network.anchors, network.anchor_unit, dtype=np.float64)


@png
def sizes_and_anchors(sizes: Doubles, fitted: Network, default: Network) -> Figure:
    figure, axes = framed(6.5, 6.2)
    axes.plot(*sizes[:: -(-len(sizes) // _MAX_DOTS)].T, ".", color=GREY, markersize=3, label="objects")
    axes.plot(*_in_pixels(default).T, "x", color=BLUE, markersize=9, mew=2, label="the model's anchors")
    axes.plot(*_in_pixels(fitted).T, "o", color=VERMILION, markersize=8, mec="white", label="fitted anchors")
    axes.set(title="Sizes in input pixels", xlabel="Width", ylabel="Height", xlim=(0, None), ylim=(0, None))
    axes.grid()
    axes.legend(loc="upper left")
    return figure


@png
def grids_and_anchors(
    pixels: Pixels,
    network: Network,
    heads: Sequence[int],
    point: tuple[float, float],
    boxes: Doubles,
    names: Sequence[str],
) -> Figure:
    """The heads' grids and anchors at `point`, and each box's cell and anchor. Both are in the image's pixels."""
    canvas, placement = prepare(LoadedImage.of(pixels), network, short_sides=())
    scale, (height, width) = np.divide(placement.resized, placement.original), network.size
    grids = network.head_shapes
    figure = Figure((8.3, 8.3 * height / width + 0.5))
    axes = figure.add_axes((0, 0, 1, 1 - 0.5 / figure.get_figheight()), xlim=(0, width), ylim=(height, 0))
    axes.imshow(np.broadcast_to(canvas, (height, width, 3)) * 0.7 / 255, extent=(0, width, height, 0))
    axes.axis("off")

    def cell_and_anchors(head: int, row: int, column: int, anchors: Doubles, style: str) -> None:
        cell, colour = np.array(network.cell_sizes[head]), _HEAD_COLOURS[head % len(_HEAD_COLOURS)]
        axes.add_patch(Rectangle(tuple(cell * (column, row)), *cell, color=colour, alpha=0.75, lw=0))
        for size in anchors:
            corner = cell * (column + 0.5, row + 0.5) - size / 2
            axes.add_patch(Rectangle(tuple(corner), *size, fill=False, color=colour, lw=2, ls=style))

    x, y = (np.multiply(point, scale) + placement.offset) / (width, height)
    for head in heads:
        rows, columns, colour = grids[head].height, grids[head].width, _HEAD_COLOURS[head % len(_HEAD_COLOURS)]
        line = {"color": colour, "lw": min(1.0, 11 / columns), "alpha": 0.65, "zorder": 1 - head / 10}
        axes.vlines(np.linspace(0, width, columns + 1), 0, height, **line)  # type: ignore[arg-type]
        axes.hlines(np.linspace(0, height, rows + 1), 0, width, **line)  # type: ignore[arg-type]
        row, column = min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)
        cell_and_anchors(head, row, column, network.heads[head].own_anchors(network.cell_sizes[head]), "-")
        axes.plot(
            [], [], color=colour, lw=3, label=f"{columns}x{rows}: anchors {network.anchored_heads[head].mask_text}"
        )

    placed = boxes * np.tile(scale, 2) + np.tile(placement.offset, 2)
    for box, name, head, slot in zip(placed, names, *assign(placed, network), strict=True):
        if head in heads:
            row, column, anchor = network.anchored_heads[head].locate(slot, grids[head])
            cell_and_anchors(head, row, column, _in_pixels(network)[[anchor]], "--")
            axes.add_patch(Rectangle(tuple(box[:2]), *(box[2:] - box[:2]), fill=False, color="white", lw=1.5))
            label = {"facecolor": "white", "lw": 0, "pad": 1}
            axes.text(
                box[0],
                box[1],
                f"{shortened([name])[0]}: anchor {anchor}",
                size=8,
                va="top",
                color=INK,
                bbox=label,
                clip_on=True,
            )
    figure.legend(loc="upper center", ncols=len(heads))
    return figure


@png
def training_curves(history: Sequence[Epoch]) -> Figure:
    figure, (loss, score) = framed(10, 4, columns=2)
    epochs = [each.epoch for each in history]
    best = best_epoch(history)
    loss.plot(epochs, [each.loss for each in history], ".-", color=BLUE)
    score.plot(epochs, [100 * each.map for each in history], ".-", color=VERMILION)
    for axes, title in (
        (loss, "Training loss"),
        (score, f"Validation mAP: best {best.map:.1%}, in epoch {best.epoch}"),
    ):
        axes.set(title=title, xlabel="Epoch", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid()
    return figure

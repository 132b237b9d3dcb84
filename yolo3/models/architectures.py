"""The built-in architectures, for any number of classes."""

from collections.abc import Callable
from functools import partial

from yolo3.models.heads.yolo import Yolo
from yolo3.models.layers.joining import Route, Shortcut
from yolo3.models.layers.layer import Activation, Layer
from yolo3.models.layers.spatial import MaxPool, Upsample
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network

COCO_ANCHORS = ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326))
TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))
STARTER_ANCHORS = ((19, 27), (47, 36), (28, 63), (55, 87), (108, 73), (81, 145), (208, 113), (140, 187), (255, 206))
# Each stage's expansion, filters, blocks and stride.
_MOBILENET_V2 = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


class _Builder:
    """Each method appends layers and returns the number of the last one."""

    def __init__(self, activation: Activation = "leaky") -> None:
        self.activation = activation
        self.layers: list[Layer] = []

    def add(self, layer: Layer) -> int:
        self.layers.append(layer)
        return len(self.layers) - 1

    def conv(self, filters: int, size: int, stride: int = 1, groups: int = 1) -> int:
        return self.add(Convolutional(filters, size, stride, size // 2, groups, activation=self.activation))

    def pool(self, size: int, stride: int) -> int:
        return self.add(MaxPool(size, stride, size - 1))

    def route(self, *sources: int) -> int:
        return self.add(Route(sources))

    def head(self, filters: int, yolo: Yolo) -> int:
        self.conv(filters, 3)
        return self.output(yolo)

    def output(self, yolo: Yolo) -> int:
        self.add(Convolutional(yolo.channels, batch_normalize=False, activation="linear"))
        return self.add(yolo)

    def merge_upwards(self, coarse: int, fine: int, filters: int) -> int:
        self.route(coarse)
        self.conv(filters, 1)
        return self.route(self.add(Upsample()), fine)


def yolov3(classes: int = 80, spp: bool = False) -> Network:
    net = _Builder()
    last = net.conv(32, 3)
    stage_ends = []
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):  # Darknet-53
        last = net.conv(filters, 3, stride=2)
        for _ in range(blocks):
            net.conv(filters // 2, 1)
            net.conv(filters, 3)
            last = net.add(Shortcut(last))
        stage_ends.append(last)

    for scale, (filters, mask) in enumerate(((512, (6, 7, 8)), (256, (3, 4, 5)), (128, (0, 1, 2)))):
        if scale:
            net.merge_upwards(last, stage_ends[-1 - scale], filters)
        net.conv(filters, 1)
        net.conv(2 * filters, 3)
        last = net.conv(filters, 1)
        if spp and not scale:
            _spatial_pyramid(net, last)
            net.conv(filters, 1)
        net.conv(2 * filters, 3)
        last = net.conv(filters, 1)
        net.head(2 * filters, Yolo(classes, COCO_ANCHORS, mask))
    return Network(tuple(net.layers))


def _spatial_pyramid(net: _Builder, source: int) -> None:
    pools = [net.pool(5, 1)]
    for size in (9, 13):
        net.route(source)
        pools.append(net.pool(size, 1))
    net.route(*reversed(pools), source)


def yolov3_tiny(classes: int = 80) -> Network:
    net = _Builder()
    for filters in (16, 32, 64, 128, 256):
        fine = net.conv(filters, 3)
        net.pool(2, 2)
    net.conv(512, 3)
    net.pool(2, 1)
    net.conv(1024, 3)
    _tiny_heads(net, fine, Yolo(classes, TINY_ANCHORS, (3, 4, 5)), Yolo(classes, TINY_ANCHORS, (0, 1, 2)))
    return Network(tuple(net.layers))


def yolov4_tiny(classes: int = 80) -> Network:
    net = _Builder()
    net.conv(32, 3, stride=2)
    net.conv(64, 3, stride=2)
    for filters in (64, 128, 256):  # cross-stage partial blocks
        whole = net.conv(filters, 3)
        net.add(Route((whole,), groups=2, group_id=1))
        first = net.conv(filters // 2, 3)
        net.route(net.conv(filters // 2, 3), first)
        fine = net.conv(filters, 1)
        net.route(whole, fine)
        net.pool(2, 2)
    net.conv(512, 3)
    head = partial(Yolo, classes, TINY_ANCHORS, scale_x_y=1.05, nms_kind="greedynms")
    _tiny_heads(net, fine, head((3, 4, 5)), head((1, 2, 3)))
    return Network(tuple(net.layers), resize="stretch")


def starter(classes: int = 20) -> Network:
    """MobileNetV2 (Sandler et al., 2018) under three light heads."""
    net = _Builder("relu6")
    last, width = net.conv(32, 3, stride=2), 32
    finer = []
    for expansion, filters, blocks, first_stride in _MOBILENET_V2:
        for block in range(blocks):
            stride, hidden = 1 if block else first_stride, expansion * width
            expanded = net.conv(hidden, 1) if expansion > 1 else last
            if stride == 2:
                finer.append((last, expanded))
            net.conv(hidden, 3, stride, groups=hidden)
            projected = net.add(Convolutional(filters, activation="linear"))
            last, width = net.add(Shortcut(last)) if block else projected, filters
    net.conv(1280, 1)

    net.activation = "leaky"
    for filters, fine, mask in ((224, None, (5, 6, 7, 8)), (128, finer[-1][1], (2, 3, 4)), (64, finer[-2][0], (0, 1))):
        if fine:
            net.merge_upwards(last, fine, filters)
        last = net.conv(filters, 1)
        for _ in range(2 if filters > 64 else 1):
            net.conv(filters, 5 if filters > 64 else 3, groups=filters)
            net.conv(filters, 1)
            last = net.add(Shortcut(last))
        net.output(Yolo(classes, STARTER_ANCHORS, mask))
    return Network(tuple(net.layers), size=(320, 320))


def _tiny_heads(net: _Builder, fine: int, coarse_head: Yolo, fine_head: Yolo) -> None:
    coarse = net.conv(256, 1)
    net.head(512, coarse_head)
    net.merge_upwards(coarse, fine, 128)
    net.head(256, fine_head)


ARCHITECTURES: dict[str, Callable[[int], Network]] = {
    "yolov3": yolov3,
    "yolov3-tiny": yolov3_tiny,
    "yolov3-spp": partial(yolov3, spp=True),
    "yolov4-tiny": yolov4_tiny,
}

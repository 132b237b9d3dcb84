"""The starter model's architecture."""

from yolo3.models.architectures.stack import Stack
from yolo3.models.heads.yolo import Yolo
from yolo3.models.layers.joining import Shortcut
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network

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


def starter(classes: int = 20) -> Network:
    """MobileNetV2 (Sandler et al., 2018) under three light heads."""
    net = Stack("relu6")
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

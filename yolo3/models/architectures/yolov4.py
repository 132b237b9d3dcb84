"""YOLOv4 and its tiny form."""

from functools import partial

from yolo3.models.architectures.stack import Stack
from yolo3.models.architectures.yolov3 import TINY_ANCHORS, tiny_heads
from yolo3.models.heads.yolo import Yolo
from yolo3.models.layers.joining import Route, Shortcut
from yolo3.models.layers.spatial import Upsample
from yolo3.models.network import Network

_ANCHORS = ((12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401))


def yolov4(classes: int = 80) -> Network:
    net = Stack("mish")
    net.conv(32, 3)
    stages = ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4))  # CSPDarknet-53
    *_, fine, middle, _ = [_partial_stage(net, filters, blocks) for filters, blocks in stages]

    net.activation = "leaky"
    net.spatial_pyramid(_alternate(net, 512, 3))
    levels = [_alternate(net, 512, 3)]
    for filters, side in ((256, middle), (128, fine)):  # PANet, from coarse to fine
        net.conv(filters, 1)
        upsampled = net.add(Upsample())
        net.route(side)
        net.route(net.conv(filters, 1), upsampled)
        levels.append(_alternate(net, filters, 5))

    last = levels.pop()
    for filters, mask, scale in ((128, (0, 1, 2), 1.2), (256, (3, 4, 5), 1.1), (512, (6, 7, 8), 1.05)):  # and back
        if filters > 128:
            net.route(last)
            net.route(net.conv(filters, 3, stride=2), levels.pop())
            last = _alternate(net, filters, 5)
        net.head(2 * filters, Yolo(classes, _ANCHORS, mask, scale, "greedynms"))
    return Network(tuple(net.layers), size=(608, 608), resize="stretch")


def _partial_stage(net: Stack, filters: int, blocks: int) -> int:
    """Half of the channels go round the residual blocks. In the first stage, each part has all of them."""
    part = filters if blocks == 1 else filters // 2
    start = net.conv(filters, 3, stride=2)
    bypass = net.conv(part, 1)
    net.route(start)
    last = net.conv(part, 1)
    for _ in range(blocks):
        net.conv(filters // 2, 1)
        net.conv(part, 3)
        last = net.add(Shortcut(last))
    net.route(net.conv(part, 1), bypass)
    return net.conv(filters, 1)


def _alternate(net: Stack, filters: int, count: int) -> int:
    """1x1 convolutions, with wider 3x3 ones between them."""
    for _ in range(count // 2):
        net.conv(filters, 1)
        net.conv(2 * filters, 3)
    return net.conv(filters, 1)


def yolov4_tiny(classes: int = 80) -> Network:
    net = Stack()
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
    tiny_heads(net, fine, head((3, 4, 5)), head((1, 2, 3)))
    return Network(tuple(net.layers), resize="stretch")

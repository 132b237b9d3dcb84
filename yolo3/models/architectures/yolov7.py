"""YOLOv7-tiny."""

from yolo3.models.architectures.stack import Stack
from yolo3.models.architectures.yolov3 import COCO_ANCHORS
from yolo3.models.heads.yolo import ScaledYolo
from yolo3.models.layers.spatial import Upsample
from yolo3.models.network import Network


def yolov7_tiny(classes: int = 80) -> Network:
    net = Stack()
    net.conv(32, 3, stride=2)
    stages = [_aggregate(net, net.conv(64, 3, stride=2), 32)]
    stages += [_aggregate(net, net.pool(2, 2), filters) for filters in (64, 128, 256)]

    bypass = net.conv(256, 1)
    net.route(stages[-1])
    net.spatial_pyramid(net.conv(256, 1))
    net.route(bypass, net.conv(256, 1))
    downwards = [net.conv(256, 1)]
    for filters, side in ((128, stages[2]), (64, stages[1])):  # from coarse to fine
        net.conv(filters, 1)
        upsampled = net.add(Upsample())
        net.route(side)
        downwards.append(_aggregate(net, net.route(net.conv(filters, 1), upsampled), filters // 2))

    levels = [downwards.pop()]
    for filters in (128, 256):  # and back
        joined = net.route(net.conv(filters, 3, stride=2), downwards.pop())
        levels.append(_aggregate(net, joined, filters // 2))
    for level, filters, mask in zip(levels, (128, 256, 512), ((0, 1, 2), (3, 4, 5), (6, 7, 8)), strict=True):
        net.route(level)
        net.head(filters, ScaledYolo(classes, COCO_ANCHORS, mask, scale_x_y=2.0, nms_kind="diounms"))
    return Network(tuple(net.layers), resize="stretch")


def _aggregate(net: Stack, source: int, filters: int) -> int:
    """An ELAN block: it joins four outputs of rising depth."""
    bypass = net.conv(filters, 1)
    net.route(source)
    net.route(bypass, net.conv(filters, 1), net.conv(filters, 3), net.conv(filters, 3))
    return net.conv(2 * filters, 1)

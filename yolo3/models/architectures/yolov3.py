"""YOLOv3, with its SPP and tiny forms."""

from yolo3.models.architectures.stack import Stack
from yolo3.models.heads.yolo import Yolo
from yolo3.models.layers.joining import Shortcut
from yolo3.models.network import Network

COCO_ANCHORS = ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326))
TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))


def yolov3(classes: int = 80, spp: bool = False) -> Network:
    net = Stack()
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
            net.spatial_pyramid(last)
            net.conv(filters, 1)
        net.conv(2 * filters, 3)
        last = net.conv(filters, 1)
        net.head(2 * filters, Yolo(classes, COCO_ANCHORS, mask))
    return Network(tuple(net.layers))


def yolov3_tiny(classes: int = 80) -> Network:
    net = Stack()
    fine = net.tiny_backbone(last_stride=1)
    tiny_heads(net, fine, Yolo(classes, TINY_ANCHORS, (3, 4, 5)), Yolo(classes, TINY_ANCHORS, (0, 1, 2)))
    return Network(tuple(net.layers))


def tiny_heads(net: Stack, fine: int, coarse_head: Yolo, fine_head: Yolo) -> None:
    coarse = net.conv(256, 1)
    net.head(512, coarse_head)
    net.merge_upwards(coarse, fine, 128)
    net.head(256, fine_head)

"""The tiny forms of YOLOv1 and YOLOv2."""

from yolo3.models.architectures.stack import Stack
from yolo3.models.heads.detection import Detection
from yolo3.models.heads.region import Region
from yolo3.models.layers.weighted import Connected
from yolo3.models.network import Network

_ANCHORS = ((0.57273, 0.677385), (1.87446, 2.06253), (3.33843, 5.47434), (7.88282, 3.52778), (9.77052, 9.16828))


def yolov1_tiny(classes: int = 20) -> Network:
    net, head = Stack(), Detection(classes, side=7, num=2)
    net.tiny_backbone(last_stride=2)
    net.conv(256, 3)
    net.add(Connected(head.input_channels))
    net.add(head)
    return Network(tuple(net.layers), size=(448, 448), resize="stretch")


def yolov2_tiny(classes: int = 80) -> Network:
    net = Stack()
    net.tiny_backbone(last_stride=1)
    net.head(512, Region(classes, _ANCHORS, tuple(range(len(_ANCHORS)))))
    return Network(tuple(net.layers))

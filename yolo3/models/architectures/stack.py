"""`Stack`: the layers of an architecture, as it is being written down."""

from yolo3.models.heads.yolo import Yolo
from yolo3.models.layers.joining import Route
from yolo3.models.layers.layer import Activation, Layer
from yolo3.models.layers.spatial import MaxPool, Upsample
from yolo3.models.layers.weighted import Convolutional


class Stack:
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
        self.add(Convolutional(yolo.channels, batch_normalize=False, activation=yolo.takes_over or "linear"))
        return self.add(yolo)

    def merge_upwards(self, coarse: int, fine: int, filters: int) -> int:
        self.route(coarse)
        self.conv(filters, 1)
        return self.route(self.add(Upsample()), fine)

    def spatial_pyramid(self, source: int) -> int:
        pools = [self.pool(5, 1)]
        for size in (9, 13):
            self.route(source)
            pools.append(self.pool(size, 1))
        return self.route(*reversed(pools), source)

    def tiny_backbone(self, last_stride: int) -> int:
        """Darknet's reference network. Unlike the other methods, it returns its last convolution at stride 16."""
        for filters in (16, 32, 64, 128, 256):
            fine = self.conv(filters, 3)
            self.pool(2, 2)
        self.conv(512, 3)
        self.pool(2, last_stride)
        self.conv(1024, 3)
        return fine

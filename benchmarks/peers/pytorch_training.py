"""A plain PyTorch training step on the CPU, channels last: pytorch_training.py MODEL BATCH

It uses bfloat16 where the processor has it, as `train` does; emulated, it would be far slower than float32.
It trains what `train` does: every convolution, under frozen batch norms. BATCH is an .npz of images and targets.
Its loss is the YOLOv3 paper's, without the ignored predictions, so it has a little less to do than ours.
"""

import json
import statistics
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from yolo3.models.layers.joining import Route, Shortcut
from yolo3.models.layers.spatial import MaxPool, Upsample
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.loading import load_network

ACTIVATIONS = {
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "relu6": lambda: nn.ReLU6(inplace=True),
    "linear": nn.Identity,
}


def block(layer: Convolutional, inputs: int, weights) -> nn.Module:
    options = {"groups": layer.groups, "bias": not weights.norm}
    conv = nn.Conv2d(inputs, layer.filters, layer.size, layer.stride, layer.padding, **options)
    conv.weight.data = torch.tensor(weights.kernel)
    if not weights.norm:
        conv.bias.data = torch.tensor(weights.bias)
        return conv
    norm = nn.BatchNorm2d(layer.filters).requires_grad_(False).eval()
    norm.weight.data, norm.running_mean, norm.running_var = map(torch.tensor, weights.norm)
    norm.bias.data = torch.tensor(weights.bias)
    return nn.Sequential(conv, norm, ACTIVATIONS[layer.activation]())


class Yolo(nn.Module):
    def __init__(self, network) -> None:
        super().__init__()
        self.layers = network.layers
        pairs = zip(network.weighted_layers, network.weights, strict=True)
        self.blocks = nn.ModuleDict(
            {str(at): block(layer, before.channels, each) for (at, layer, before), each in pairs}
        )

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        outputs, heads = [], []
        for number, layer in enumerate(self.layers):
            if isinstance(layer, Convolutional):
                x = self.blocks[str(number)](x)
            elif isinstance(layer, MaxPool):
                x = functional.max_pool2d(x if layer.stride == 2 else functional.pad(x, (0, 1, 0, 1)), 2, layer.stride)
            elif isinstance(layer, Shortcut):
                x = x + outputs[layer.source]
            elif isinstance(layer, Route):
                x = torch.cat([outputs[source] for source in layer.sources], 1)
            elif isinstance(layer, Upsample):
                x = functional.interpolate(x, scale_factor=layer.stride)
            else:
                heads.append(x)
            outputs.append(x)
        return heads


def head_loss(raw: torch.Tensor, targets: torch.Tensor, head, stride: float) -> torch.Tensor:
    predictions = raw.permute(0, 2, 3, 1).reshape(len(raw), -1, head.depth).float()
    images, rows = (targets[..., 6] >= 0).nonzero().T
    objects = targets[images, rows]
    slots = objects[:, 6].long()
    own, anchors = predictions[images, slots], torch.tensor(head.own_anchors((1, 1))).float()[slots % head.anchor_count]
    is_object = torch.zeros(predictions.shape[:2])
    is_object[images, slots] = 1
    in_cell = (objects[:, :2] + objects[:, 2:4]) / 2 / stride % 1
    log_size = ((objects[:, 2:4] - objects[:, :2]) / anchors).log()
    classes = functional.one_hot(objects[:, 4].long(), head.classes).float()
    pairs = (predictions[..., 4], is_object), (own[:, :2], in_cell), (own[:, 5:], classes)
    cross_entropy = sum(functional.binary_cross_entropy_with_logits(*pair, reduction="sum") for pair in pairs)
    return (cross_entropy + (own[:, 2:4] - log_size).square().sum() / 2) / len(raw)


def main(model_file: str, batch_file: str) -> None:
    network = load_network(model_file)
    model = Yolo(network).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], 1e-6, fused=True)
    images, *targets = map(torch.tensor, np.load(batch_file).values())
    times = []
    for _ in range(23):
        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
            outputs = model(images.permute(0, 3, 1, 2))
        strides = [shape.stride for shape in network.head_shapes]
        loss = sum(head_loss(*each) for each in zip(outputs, targets, network.heads, strides, strict=True))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        times.append(time.perf_counter() - started)
    print(json.dumps({"step": statistics.median(times[3:])}))


if __name__ == "__main__":
    main(*sys.argv[1:])

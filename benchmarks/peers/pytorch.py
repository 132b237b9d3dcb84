"""A plain PyTorch loop: pytorch.py WEIGHTS IMAGES OUTPUT MIN_SCORE

Half precision, batches of 32, a DataLoader and torchvision's NMS. Without a GPU it runs in float32, as a check.
"""

import os
import sys
from pathlib import Path

import torch
import torchvision
from detect import SIZE, letterbox, write
from torch.nn import functional

from yolo3.models import layers
from yolo3.models.loading import load_network


class Images(torch.utils.data.Dataset):
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(folder.iterdir())

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple:
        canvas, scale, offset = letterbox(self.paths[index])
        return torch.from_numpy(canvas[..., ::-1].copy()), self.paths[index].stem, scale, torch.tensor(offset)


def forward(network, weights: list, x: torch.Tensor) -> torch.Tensor:
    """YOLOv3's layers, decoded to (images, boxes, centre and size, objectness, classes)."""
    outputs, heads, parameters = [], [], iter(weights)
    for layer in network.layers:
        if isinstance(layer, layers.Convolutional):
            x = functional.conv2d(x, *next(parameters), layer.stride, layer.padding)
            x = functional.leaky_relu_(x, 0.1) if layer.activation == "leaky" else x
        elif isinstance(layer, layers.Shortcut):
            x = x + outputs[layer.source]
        elif isinstance(layer, layers.Route):
            x = torch.cat([outputs[source] for source in layer.sources], 1)
        elif isinstance(layer, layers.Upsample):
            x = functional.interpolate(x, scale_factor=layer.stride)
        else:
            raw = x.permute(0, 2, 3, 1).unflatten(3, (3, -1)).float()
            steps = torch.arange(raw.shape[1], device=x.device)
            cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)[:, :, None]
            anchors = torch.tensor([layer.anchors[index] for index in layer.mask], device=x.device)
            centres = (raw[..., :2].sigmoid() + cells) * SIZE / len(steps)
            heads.append(torch.cat([centres, raw[..., 2:4].exp() * anchors, raw[..., 4:].sigmoid()], -1).flatten(1, 3))
        outputs.append(x)
    return torch.cat(heads, 1)


@torch.inference_mode()
def main(model: str, images: Path, output: Path, min_score: float) -> None:
    device, dtype = ("cuda", torch.half) if torch.cuda.is_available() else ("cpu", torch.float)
    network = load_network(model).folded()
    weights = [[torch.tensor(part).to(device, dtype) for part in each[:2]] for each in network.weights]
    output.mkdir(exist_ok=True)
    loader = torch.utils.data.DataLoader(
        Images(images), 32, num_workers=min(os.cpu_count(), 16), pin_memory=device == "cuda"
    )
    for pixels, stems, scales, offsets in loader:
        batch = forward(network, weights, pixels.to(device).permute(0, 3, 1, 2).to(dtype) / 255)
        for cells, stem, scale, offset in zip(batch, stems, scales.tolist(), offsets.tolist(), strict=True):
            cells = cells[cells[:, 4] > min_score]
            scores = cells[:, 4:5] * cells[:, 5:]
            rows, classes = (scores > min_score).nonzero().T
            corners = torchvision.ops.box_convert(cells[rows, :4], "cxcywh", "xyxy")
            kept = torchvision.ops.batched_nms(corners, scores[rows, classes], classes, 0.45)
            columns = (each[kept].cpu().numpy() for each in (corners, scores[rows, classes], classes))
            write(output / f"{stem}.txt", *columns, scale, offset)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), float(sys.argv[4]))

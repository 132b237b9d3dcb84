"""A plain PyTorch loop: pytorch.py WEIGHTS IMAGES OUTPUT MIN_SCORE

Half precision, batches of 32, a DataLoader and OpenCV's NMS on the few boxes that pass.
Without a GPU it runs in float32, as a check.
"""

import os
import sys
from pathlib import Path

import torch
from detect import SIZE, letterbox, suppress, write
from torch.nn import functional

from yolo3.models.layers.joining import Route, Shortcut
from yolo3.models.layers.spatial import Upsample
from yolo3.models.layers.weighted import Convolutional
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
        if isinstance(layer, Convolutional):
            x = functional.conv2d(x, *next(parameters), layer.stride, layer.padding)
            x = functional.leaky_relu_(x, 0.1) if layer.activation == "leaky" else x
        elif isinstance(layer, Shortcut):
            x = x + outputs[layer.source]
        elif isinstance(layer, Route):
            x = torch.cat([outputs[source] for source in layer.sources], 1)
        elif isinstance(layer, Upsample):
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
        owners, rows = (batch[..., 4] > min_score).nonzero().T
        owners, likely = owners.cpu().numpy(), batch[owners, rows].cpu().numpy()
        for image, (stem, scale, offset) in enumerate(zip(stems, scales.tolist(), offsets.tolist(), strict=True)):
            cells = likely[owners == image]
            write(
                output / f"{stem}.txt", *suppress(cells[:, :4], cells[:, 4:5] * cells[:, 5:], min_score), scale, offset
            )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), float(sys.argv[4]))

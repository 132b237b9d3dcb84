"""The GPU's suite. It needs only the repository and PyTorch. YOLO3_GPU_IMAGES makes a quick check of it."""

import os
import re
from pathlib import Path

from harness import HERE, compare, in_process, peer, run, side_by_side, yolo3
from inputs import once

SCORE = 0.3
SIZES = [(500, 375)] * 6 + [(500, 333)] * 2 + [(375, 500), (333, 500)]  # about as in VOC


@once("crops-{}")
def _images(folder: Path, count: int) -> None:
    """250 crops of the sample images, and links to them."""
    import numpy as np
    from PIL import Image

    folder.mkdir()
    random, samples = np.random.default_rng(0), sorted((HERE.parent / "test").glob("*.jpg"))
    for number in range(count):
        path = folder / f"{number:06d}.jpg"
        if number >= 250:
            path.symlink_to(f"{number % 250:06d}.jpg")
            continue
        with Image.open(samples[number % len(samples)]) as image:
            crop = (random.uniform(0, 0.2, 4) + np.array([0, 0, 0.8, 0.8])) * np.tile(image.size, 2)
            image.convert("RGB").resize(SIZES[number % len(SIZES)], box=tuple(crop)).save(path, quality=92)


@once("untrained.weights")
def _weights(path: Path, images: Path) -> None:
    """YOLOv3 with seeded weights, and its outputs scaled so that a few dozen boxes pass in an image."""
    import numpy as np

    from yolo3 import YOLO, export
    from yolo3.io.images import load_image
    from yolo3.models.layers.joining import Shortcut
    from yolo3.models.start import load_source, starting_point

    network = starting_point(load_source("yolov3", with_weights=False), [f"class{n}" for n in range(80)]).network
    weights = {place.number: each for place, each in zip(network.weighted_layers, network.weights, strict=True)}
    for number, each in weights.items():
        each.kernel[:] *= 0.3 if isinstance(network.layers[number + 1], Shortcut) else 1.4
    engine = YOLO(network, engine="openvino", precision="float32").engine
    canvases = [engine.prepare(load_image(each), network)[0] for each in sorted(images.iterdir())[:4]]
    outputs = [engine.run(canvas[None]) for canvas in canvases]
    for number, raws in zip(network.output_indices, zip(*outputs, strict=True), strict=True):
        values = np.concatenate([raw.reshape(-1, raw.shape[-1]) for raw in raws])
        spread, centre = np.tile([0.5] * 4 + [1.5] * 81, 3), np.tile([0] * 4 + [-5] + [-3] * 80, 3)
        factors = spread / values.std(axis=0)
        weights[number].kernel[:] *= factors[:, None, None, None]
        weights[number].bias[:] = (weights[number].bias - values.mean(axis=0)) * factors + centre
    export(network, path)


def gpu(rounds: int) -> None:
    count = int(os.environ.get("YOLO3_GPU_IMAGES", 20_000))
    images = _images(count)
    weights = _weights(images)
    options = "--engine", "keras", "--min-score", SCORE, "--no-draw", "--output", "on-gpu"
    ours = yolo3("detect", "--images", images, "--model", weights, *options)
    model = re.findall(r"Model: .*", run(ours).output)[0]  # it also fills the cache of compiled graphs
    timings = side_by_side({"yolo3": ours, "pytorch": peer("pytorch", weights, images, "pytorch", SCORE)}, rounds)
    parity = in_process("parity_of_run", weights, images, "on-gpu", "GPU" in model, SCORE)
    if not parity["boxes"] or parity["matched"] < 0.95:
        raise SystemExit(f"the timed run disagrees with OpenVINO in float32: {parity}")
    alone = in_process("network_alone", weights, images, 4000)["rate"]
    agreement = f"{parity['matched']:.1%} of {parity['boxes']} boxes agree with OpenVINO in float32"
    compare(model, timings, {"yolo3": f"the network alone: {alone:.0f} a second; {agreement}"})

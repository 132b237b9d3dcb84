"""Trains the starter model: python scripts/train_starter.py VOC2007_TRAINVAL OUTPUT

It needs `pip install huggingface_hub safetensors` for the backbone, and goes on where it was stopped.
The result is OUTPUT/starter.keras.
"""

import argparse
import logging
import zipfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from yolo3.datasets.discovery import find_layout
from yolo3.datasets.formats.record import ReadOptions
from yolo3.io.files import MODEL_DATA, atomic_path
from yolo3.models.architectures.starter import starter
from yolo3.models.keras.keras_file import read_keras, save_keras
from yolo3.models.start import starting_point
from yolo3.models.weights import BatchNorm, LayerWeights
from yolo3.training.fitting import fit
from yolo3.training.output import BEST
from yolo3.training.plan import Plan
from yolo3.training.splits import load_examples

BACKBONE = "timm/mobilenetv2_100.ra_in1k"
IMAGENET_MEAN, IMAGENET_STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
PLAN = Plan(epochs=20, batch_size=16, frozen_epochs=1, freeze=25)


def backbone_weights() -> list[LayerWeights]:
    tensors = load_file(hf_hub_download(BACKBONE, "model.safetensors"))
    layers = [("conv_stem", "bn1"), ("blocks.0.0.conv_dw", "blocks.0.0.bn1"), ("blocks.0.0.conv_pw", "blocks.0.0.bn2")]
    for block in sorted({name[:10] for name in tensors if "conv_pwl" in name}):
        layers += [
            (f"{block}.{conv}", f"{block}.bn{n}") for conv, n in zip(("conv_pw", "conv_dw", "conv_pwl"), count(1))
        ]
    weights = []
    for conv, norm in [*layers, ("conv_head", "bn2")]:
        statistics = BatchNorm(*(tensors[f"{norm}.{part}"] for part in ("weight", "running_mean", "running_var")))
        weights.append(LayerWeights(tensors[f"{conv}.weight"], tensors[f"{norm}.bias"], statistics))

    # Our input is RGB in 0..1, so ImageNet's normalisation moves into the first layer.
    kernel, bias, norm = weights[0]
    kernel = kernel / IMAGENET_STD[:, None, None]
    shift = (kernel * IMAGENET_MEAN[:, None, None]).sum(axis=(1, 2, 3))
    return [LayerWeights(kernel, bias, norm._replace(mean=norm.mean + shift)), *weights[1:]]


def pack(source: Path, destination: Path) -> None:
    """Kernels rounded to float16's digits, which a deflated archive stores in two thirds of the space."""
    network = read_keras(source)
    rounded = [each._replace(kernel=each.kernel.astype(np.float16).astype(np.float32)) for each in network.weights]
    save_keras(replace(network, weights=rounded), destination)
    with (
        atomic_path(destination) as temporary,
        zipfile.ZipFile(destination) as plain,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as packed,
    ):
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))


def main(data: Path, output: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("yolo3").setLevel(logging.INFO)
    layout = find_layout(data, ReadOptions(classes=MODEL_DATA / "voc_classes.txt"))
    training, validation = load_examples(layout, Path("trainval") if layout.splits else None)
    source = replace(starter(), weights=backbone_weights(), name=BACKBONE)
    fit(starting_point(source, training.table.class_names), training, validation, output, PLAN, resume=True)
    pack(output / BEST, output / "starter.keras")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    main(**vars(parser.parse_args()))

"""Writes a data set as Ultralytics takes it: `images/SPLIT`, `labels/SPLIT` and `data.yaml`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo3.datasets.class_numbers import agree
from yolo3.datasets.conversion import after_earlier_lists, prepared
from yolo3.datasets.converted_folder import write_converted
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.descriptions import yaml_text
from yolo3.datasets.formats import yolo
from yolo3.datasets.image_names import ROLE_FOLDERS
from yolo3.datasets.split_names import SPLITS, split_in
from yolo3.datasets.splitting import split_dataset
from yolo3.errors import Yolo3Error, counted
from yolo3.io.class_lists import read_class_names
from yolo3.io.image_sets import below_common_folder, result_names
from yolo3.io.ledger import written_files
from yolo3.io.listed_paths import plain_path
from yolo3.io.output_folder import Contents, holds_the_same
from yolo3.structures.boxes import Indices

_DESCRIPTION = "data.yaml"


def write_tree(
    data: Dataset, output: Path, classes: Sequence[str], is_final: bool = False, force: bool = False
) -> list[str]:
    """The images are copied, because Ultralytics rewrites a damaged JPEG in place. Returns the warnings."""
    description = output / _DESCRIPTION
    if description.is_file():
        if is_final and not agree(read_class_names(description), classes):
            raise Yolo3Error(
                f"{description}: numbers the classes differently; give it as `classes`, or choose another folder"
            )
        classes = after_earlier_lists([description], classes)
    data, warnings = prepared(data, "yolo", classes)
    paths = data.require_images()
    if any(plain_path(output) / "images" in plain_path(folder / "_").parents for folder in data.image_folders):
        raise Yolo3Error(f"{output}: holds the source's images; choose another place")

    labels: dict[str, bytes] = {}
    copies: dict[str, Path] = {}
    splits = _splits(data, warnings)
    for split, images in splits.items():
        own = [paths[image] for image in images.tolist()]
        names = _names(own)
        table = replace(data.table.keep_images(images), images=names)
        labels |= {f"labels/{split}/{name}": text.encode() for name, text in yolo.write(table)}
        copies |= {f"images/{split}/{name}{path.suffix}": path for name, path in zip(names, own, strict=True)}

    # An earlier conversion may have left other splits, and may have put some of these images into them.
    earlier = [name.split("/", 2) for name in written_files(output, "labels") if name.startswith("images/")]
    places = {name.split("/", 2)[2]: path for name, path in copies.items()}
    for _, split, name in earlier:
        old = output / "images" / split / name
        changes_split = name in places and f"images/{split}/{name}" not in copies
        if changes_split and old.is_file() and holds_the_same(old, places[name]):
            raise Yolo3Error(f"{old}: would be in two splits, as it now belongs to another; choose another folder")
    present = {*splits, *(split for _, split, _ in earlier if (output / "images" / split).is_dir())}
    content: dict[str, object] = {split: f"images/{split}" for split in SPLITS if split in present}
    if lacking := [split for split in ("train", "val") if split not in present]:
        warnings.append(f"Ultralytics also needs {' and '.join(lacking)}; convert that into the same folder.")

    files: Contents = {
        **labels,
        **copies,
        _DESCRIPTION: yaml_text(content | {"names": dict(enumerate(data.class_names))}),
    }
    return warnings + write_converted(data, output, files, [_DESCRIPTION], force)


def _splits(data: Dataset, warnings: list[str]) -> dict[str, Indices]:
    everything = np.arange(len(data))
    if data.split:
        return {split_in(Path(data.split).name) or "train": everything}
    if len(data.sources) == 1 and data.sources[0].split and not data.splits:
        return {data.sources[0].split: everything}
    splits = {name: data.splits[name] for name in ("val", "test") if name in data}
    reserved = np.concatenate([everything[:0], *splits.values()])
    training = np.setdiff1d(data.splits.get("train", data.splits.get("trainval", everything)), reserved)
    if not len(training) and "val" in splits:  # the source validates on its training images
        training = splits.pop("val")
    if "val" not in splits and len(training) > 1:
        own = split_dataset(data.keep_images(training), test=0)
        training, splits["val"] = training[own["train"]], training[own["val"]]
        warnings.append(f"The labels have no validation split, so {counted(len(own['val']), 'image')} went into one.")
    if len(training):
        splits = {"train": training, **splits}
    if unlisted := len(data) - len(np.unique(np.concatenate(list(splits.values())))):
        warnings.append(f"Left out {counted(unlisted, 'image')} that no split lists.")
    return splits


def _names(paths: list[Path]) -> list[str]:
    """Ultralytics swaps the last `images` in a path for `labels`, so no inner folder may be called that."""
    files = below_common_folder([str(plain_path(path)) for path in paths]).files
    names = []
    for name in result_names(files):
        *folders, stem = name.split("/")
        folders = [f"{folder}_" if folder in ROLE_FOLDERS else folder for folder in folders]
        names.append("/".join([*folders, stem]))
    return names

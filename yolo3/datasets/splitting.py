"""Divides a data set into splits, and writes them as lists."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from yolo3.datasets.class_numbers import with_every_number
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.descriptions import yaml_text
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.layout import Layout
from yolo3.datasets.split_lists import list_text
from yolo3.errors import Yolo3Error, counted, require_fraction
from yolo3.io.files import content_id
from yolo3.io.listed_paths import relative_path
from yolo3.io.output_folder import OutputFolder
from yolo3.structures.boxes import Indices

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{20,32}\.\w+")  # its augmented copies differ only in that code


def content_ids(paths: Sequence[Path | None], read: Callable[[Path], str] = content_id) -> list[str | None]:
    """None for a file that cannot be read."""
    ids: list[str | None] = [None] * len(paths)
    for image, path in enumerate(paths):
        with suppress(OSError, ValueError):
            ids[image] = read(path) if path else None
    return ids


def copy_groups(paths: Sequence[Path | None], contents: Sequence[str | None]) -> Indices:
    """A number for each image, which its copies share."""
    leaders = list(range(len(paths)))

    def leader(image: int) -> int:
        while leaders[image] != image:
            leaders[image] = leaders[leaders[image]]  # shortens the path for the next search
            image = leaders[image]
        return image

    first: dict[tuple[str, str], int] = {}
    for image, (path, content) in enumerate(zip(paths, contents, strict=True)):
        original = _ROBOFLOW_COPY.fullmatch(path.name) if path else None
        for kind, key in (("content", content), ("name", original and original[1])):
            if key:
                leaders[leader(image)] = leader(first.setdefault((kind, key), image))
    return np.array([leader(image) for image in range(len(paths))], np.int64)


def split_dataset(data: Dataset, val: float = 0.1, test: float = 0.1, seed: int = 0) -> dict[str, Indices]:
    """Each split's images. Copies of an image stay together, and every class is shared out alike."""
    require_fraction("val", val)
    require_fraction("test", test)
    if val + test >= 1:
        raise Yolo3Error(f"val and test add up to {val + test:g}, which leaves nothing to train on")
    shares = {name: share for name, share in (("train", 1 - val - test), ("val", val), ("test", test)) if share}
    _, groups = np.unique(copy_groups(data.image_paths, content_ids(data.image_paths)), return_inverse=True)
    sizes = np.bincount(groups).tolist()
    if len(sizes) < len(shares):
        raise Yolo3Error(f"{data}: has {counted(len(sizes), 'different image')}, too few for {len(shares)} splits")
    table = data.table[~data.table.ignored]
    classes: list[set[int]] = [set() for _ in sizes]
    for group, class_id in zip(groups[table.image_ids].tolist(), table.class_ids.tolist(), strict=True):
        classes[group].add(class_id)
    places = np.array(_share_out(classes, sizes, list(shares.values()), seed))[groups]
    return {name: np.flatnonzero(places == place) for place, name in enumerate(shares)}


def _share_out(classes: list[set[int]], sizes: list[int], shares: list[float], seed: int) -> list[int]:
    """Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011): the rarest classes are placed first."""
    totals = np.bincount(np.array([class_id for own in classes for class_id in own], np.int64)).tolist()
    held = [[0] * len(totals) for _ in shares]  # for each split and class, the groups that it has so far
    targets = [max(1, round(share * sum(sizes))) for share in shares]
    targets[0] = max(1, sum(sizes) - sum(targets[1:]))
    filled, places = [0] * len(shares), [0] * len(sizes)
    rarest = [min(own, key=lambda class_id: (totals[class_id], class_id), default=-1) for own in classes]
    shuffled = np.random.default_rng(seed).permutation(len(sizes)).tolist()
    order = sorted(shuffled, key=lambda group: totals[rarest[group]] if classes[group] else len(sizes) + 1)
    for done, group in enumerate(order):
        splits = [split for split in range(len(shares)) if filled[split] + sizes[group] <= targets[split]]
        empty = [split for split in range(len(shares)) if not filled[split]]
        if len(empty) >= len(order) - done:  # the last groups must go to the splits that have none
            splits = empty
        elif not splits:
            splits = [0]
        # The split that has least of its share goes next, so each gets one of a class before any gets two.
        counts = [own[rarest[group]] for own in held] if classes[group] else filled
        split = min(splits, key=lambda split: counts[split] / shares[split])
        places[group] = split
        filled[split] += sizes[group]
        for class_id in classes[group]:
            held[split][class_id] += 1
    return places


def write_splits(
    layout: Layout, data: Dataset, splits: Mapping[str, Indices], output: Path, force: bool = False
) -> None:
    """A list for each split, and a `data.yaml` that ties the lists to the labels. No image is moved."""
    images = [path or name for path, name in zip(data.image_paths, data.table.images, strict=True)]
    files = {
        f"{name}.txt": list_text(list(dict.fromkeys(images[i] for i in own.tolist())), output)
        for name, own in splits.items()
    }
    options, defaults = layout.options, ReadOptions()
    content: dict[str, object] = {name: f"{name}.txt" for name in splits}
    content["labels"] = relative_path(layout.path, output)
    if options.images:
        content["images"] = relative_path(options.images, output)
    content |= {
        key: getattr(options, key)
        for key in ("format", "box_format", "encoding")
        if getattr(options, key) != getattr(defaults, key)
    }
    content["names"] = dict(enumerate(with_every_number(data.table).class_names))
    OutputFolder.replace_all(output, "split", files | {"data.yaml": yaml_text(content)}, force)

"""Which labelled image each image of the detections is, and which split of a data set they cover."""

from dataclasses import replace

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.image_names import pair_images
from yolo3.datasets.layout import Layout
from yolo3.datasets.results import Results
from yolo3.datasets.split_names import SPLITS, first_split, other_splits
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.listed_paths import plain_path, short_path
from yolo3.structures.boxes import Indices


def image_partners(data: Dataset, results: Results) -> list[int]:
    """For each of `results.images`, its position in the data set, or -1."""
    found, truth = results.table, data.table
    if not results.by_ids:
        return _by_file(data, results, _by_name(data, results.images))
    if found.image_files is None:
        return _by_id(data, results.images)
    # Ultralytics makes its ids from the file names, so they need not be the labels' ids.
    partners = _by_name(data, results.images)
    if max(partners, default=0) < 0 and found.coco_image_ids:
        labels_have_only_ids = truth.image_files == list(map(str, truth.coco_image_ids or ()))
        if labels_have_only_ids:
            return _by_id(data, list(map(str, found.coco_image_ids)))
    return partners


def _by_name(data: Dataset, names: list[str]) -> list[int]:
    """Names that lie in another split's folder are left out, because every split may have a `0001`."""
    splits = [""] * len(names)
    if data.split in SPLITS:
        splits = [first_split(name.split("/")[:-1]) for name in names]
    if data.split not in splits or len(set(splits)) == 1:
        return pair_images(names, data.table)
    own = [name for name, split in zip(names, splits, strict=True) if split in ("", data.split)]
    partners = dict(zip(own, pair_images(own, data.table), strict=True))
    return [partners.get(name, -1) for name in names]


def _by_file(data: Dataset, results: Results, by_name: list[int]) -> list[int]:
    """A run that read the data set's own files needs no names."""
    if not results.run or not results.image_folder or not (data.split or data.splits or -1 in by_name):
        return by_name
    by_path = data.positions_of([f"{results.image_folder}/{file}" for file in results.run.files])
    if max(by_path, default=-1) < 0:
        others = {other for folder in data.image_folders for other in other_splits(folder)}
        return by_path if data.split and plain_path(results.image_folder) in others else by_name
    pairs = zip(by_path, by_name, strict=True)
    return [name if path < 0 <= name and data.image_paths[name] is None else path for path, name in pairs]


def _by_id(data: Dataset, ids: list[str]) -> list[int]:
    truth = data.table
    if truth.coco_image_ids is None:
        if truth.format == "coco" and len(data.parts) > 1:
            raise Yolo3Error("the splits' image ids repeat, so the results could belong to any of them; give `split`")
        return pair_images(ids, truth, by_number=True)
    positions = {str(id_): position for position, id_ in enumerate(truth.coco_image_ids)}
    partners = [positions.get(id_, -1) for id_ in ids]
    if -1 not in partners:
        return partners
    by_name = pair_images(ids, truth)  # some tools write file names, or the numbers in them, as ids
    is_text = max(partners) < 0 and not all(id_.isdecimal() for id_ in ids)
    return by_name if is_text or -1 not in by_name else partners


def labels_of(layout: Layout, results: Results) -> Dataset:
    """With no split asked for: the split that holds all the detections' images, or else the whole data set."""
    by_id = results.by_ids and results.table.image_files is None
    default, partners = None, []
    if layout.scoring_split and layout.has_labels(layout.scoring_split):
        default = layout.read(layout.scoring_split)
        partners = image_partners(default, results)
        is_sure = by_id or results.run or not partners or len(set(partners)) == len(default)
        if is_sure and min(partners, default=0) >= 0:  # so the other splits need not be read
            return default
    data = layout.read()
    fitting = _fitting_splits(data, results, by_id) if results.images else {}
    if len({tuple(images) for images in fitting.values()}) > 1 and not results.image_folder:
        where = short_path(layout.path)
        raise Yolo3Error(f"{where}: the detections' names fit the splits {listed(fitting)}; give `split`")
    if len(fitting) == 1:
        return data[next(iter(fitting))]
    if default and not results.run and max(partners, default=-1) >= 0:
        others = (
            f"Not scored, because they are not in the split {default.split}: {counted(partners.count(-1), 'image')}."
        )
        return replace(default, table=default.table.warn(others)) if -1 in partners else default
    return data


def _fitting_splits(data: Dataset, results: Results, by_id: bool) -> dict[str, Indices]:
    """Each split that has every image of the detections, with those images."""
    names = [name for name in SPLITS if name in data]
    if by_id and names:
        whole = np.array(image_partners(data, results))
        return {name: whole for name in names if np.isin(whole, data.splits[name]).all()}
    by_split = {name: np.array(image_partners(data[name], results)) for name in names}
    return {name: data.splits[name][partners] for name, partners in by_split.items() if partners.min() >= 0}

"""Chooses the training and the validation images, so that no image is in both and none is from the test split."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from yolo3.datasets import class_numbers
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.layout import Layout
from yolo3.datasets.split_names import split_name
from yolo3.datasets.splitting import content_ids, copy_groups
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.class_lists import read_class_names
from yolo3.io.files import PathLike, content_id, optional_path
from yolo3.io.listed_paths import short_path
from yolo3.training.data import Examples, checked_examples

log = logging.getLogger(__name__)

_RESERVED = ("val", "test")
_VALIDATION_SHARE = 0.1
_MAX_VALIDATION_IMAGES = 500

ContentIds = set[str | None]


def choose_examples(
    data: PathLike | Dataset,
    options: ReadOptions,
    split: PathLike | None,
    val_split: PathLike | Dataset | None,
    seed: int,
    trained_on: Collection[str],
) -> tuple[Examples, Examples]:
    """From a command's keywords."""
    split, validation = optional_path(split), val_split if isinstance(val_split, Dataset) else optional_path(val_split)
    if isinstance(data, Dataset):
        return examples_of_dataset(data, options, split, validation, seed, trained_on)
    return load_examples(find_layout(Path(data), options, split), split, validation, seed, trained_on)


def load_examples(
    layout: Layout,
    split: Path | None = None,
    validation: Path | Dataset | None = None,
    seed: int = 0,
    trained_on: Collection[str] = (),
) -> tuple[Examples, Examples]:
    """The training and the validation set.

    `validation` is a split of the data set, or labels of its own. `trained_on` has the content ids of the images that
    the starting model has seen, which would make its validation mAP too high.
    """
    data = layout.read(split or layout.training_split, strict=split is not None)
    declared = {name: layout.images(name, strict=False) for name in _RESERVED if name in layout.splits}
    choice = _Choice(data, declared, is_chosen=split is not None, is_declared=layout.training_split is not None)
    held_out = validation_set(layout, validation) if isinstance(validation, Path) else validation
    if held_out is None and "val" in choice.reserved and layout.has_labels("val"):
        held_out = layout.read("val", strict=False)
    elif held_out is None and "val" in layout.missing:
        log.warning("%s.", layout.missing["val"])
    return choice.examples(held_out, layout.options, seed, trained_on)


def examples_of_dataset(
    whole: Dataset,
    options: ReadOptions,
    split: Path | None = None,
    validation: Path | Dataset | None = None,
    seed: int = 0,
    trained_on: Collection[str] = (),
) -> tuple[Examples, Examples]:
    """`load_examples` for a data set that is already read."""
    name = str(split) if split else next((name for name in ("train", "trainval") if name in whole), None)
    declared = {each: whole[each].image_paths for each in _RESERVED if each in whole}
    choice = _Choice(whole[name] if name else whole, declared, bool(split or whole.split), is_declared=bool(name))
    if isinstance(validation, Path):
        is_split = str(validation) in whole or not validation.exists()
        validation = whole[str(validation)] if is_split else _own_labels(validation, options)
    if validation is None and "val" in choice.reserved:
        validation = whole["val"]
    return choice.examples(validation, options, seed, trained_on)


class _Choice:
    """The images that are offered for training, and those that the val and test splits keep out of it."""

    def __init__(
        self, data: Dataset, declared: Mapping[str, Sequence[Path | None]], is_chosen: bool, is_declared: bool
    ) -> None:
        self._read = cache(content_id)  # the validation images are met twice: in their split, and with their labels
        self._data, self._contents = data, content_ids(data.image_paths, self._read)
        self.reserved: dict[str, ContentIds] = {}
        training = set(self._contents) - {None}
        for name, paths in declared.items():
            own = set(content_ids(paths, self._read)) - {None}
            is_the_training_set = training <= own and (is_chosen or is_declared)  # one folder given for every split
            is_meant_for_training = name == "val" and is_chosen and own <= training  # as with the split trainval
            if own and not is_the_training_set and not is_meant_for_training:
                self.reserved[name] = own

    def examples(
        self, held_out: Dataset | None, options: ReadOptions, seed: int, trained_on: Collection[str]
    ) -> tuple[Examples, Examples]:
        reserved = dict(self.reserved)
        if held_out:
            held_out_contents = content_ids(held_out.image_paths, self._read)
            reserved["val"] = {*held_out_contents, *reserved.get("val", ())}
        data, contents = _without(self._data, self._contents, reserved)

        log.info("Labels: %s", data)
        for warning in dict.fromkeys([*data.warnings, *(held_out.warnings if held_out else ())]):
            log.warning("%s", warning)
        training = checked_examples(data, contents)
        if held_out:
            log.info("Validation labels: %s", held_out)
            validating = checked_examples(held_out, held_out_contents)
        else:
            training, validating = hold_out(training, seed, trained_on)
        where = data.path or Path("the labels")
        training, validating = with_one_class_list(where, options, training, _unseen(validating, trained_on))
        for name, part in (("training", training), ("validation", validating)):
            if part.table.ignored.all():
                raise Yolo3Error(f"{where}: the {name} set has no usable object; see `yolo3 labels check`")
        return training, validating


def validation_set(layout: Layout, given: Path) -> Dataset:
    if not given.exists() or (given.is_dir() and split_name(str(given)) in layout.splits):
        return layout.read(given)
    options = replace(layout.options, classes=layout.options.classes or layout.sources[0].class_list)
    if given.is_file():
        with suppress(Yolo3Error):  # a list of names, or of images that have no YOLO labels, is not labels
            own = find_layout(given, options)
            return own.read(own.scoring_split)
        if given.suffix.lower() in ("", ".txt", ".list", ".lst"):
            return layout.read(given)
    return _own_labels(given, options)


def _own_labels(path: Path, options: ReadOptions) -> Dataset:
    own = find_layout(path, options)
    return own.read("val" if "val" in own.splits else None)


def _without(
    data: Dataset, contents: list[str | None], reserved: Mapping[str, ContentIds]
) -> tuple[Dataset, list[str | None]]:
    free = np.ones(len(data), bool)
    for name, own in reserved.items():
        shared = np.array([content is not None and content in own for content in contents], bool) & free
        if shared.any():
            names = listed((data.table.images[image] for image in np.flatnonzero(shared).tolist()), 3)
            count = counted(int(shared.sum()), "image")
            log.warning("Left out of training: %s that the %s split also has (%s).", count, name, names)
        free &= ~shared
    if not free.any():
        where = short_path(data.path) if data.path else data
        raise Yolo3Error(
            f"{where}: every image is kept for {' or '.join(reserved)}; give `split` to say what to train on"
        )
    if free.all():
        return data, contents
    return data.keep_images(np.flatnonzero(free)), [each for each, kept in zip(contents, free, strict=True) if kept]


def hold_out(
    examples: Examples, seed: int, trained_on: Collection[str] = (), with_copies: bool = True
) -> tuple[Examples, Examples]:
    """The rest, and a seeded tenth to validate on."""
    shuffled = np.random.default_rng(seed).permutation(len(examples.paths))
    size = min(max(1, round(_VALIDATION_SHARE * len(shuffled))), _MAX_VALIDATION_IMAGES)
    is_new = np.array([examples.content_ids[image] not in trained_on for image in shuffled.tolist()])
    pool = shuffled[is_new] if is_new.any() else shuffled
    # Images with objects come first, so that both parts get some.
    has_objects = np.isin(pool, examples.table.image_ids[~examples.table.ignored])
    chosen = pool[:size] if has_objects[:size].any() else pool[np.argmax(has_objects) :][:size]
    if with_copies:
        groups = copy_groups(examples.paths, examples.content_ids)
        chosen = np.flatnonzero(np.isin(groups, groups[chosen]))
    if len(chosen) == len(shuffled):
        raise Yolo3Error("the labels are of one image, or of copies of it, but training needs another to validate on")
    return examples.keep(np.setdiff1d(shuffled, chosen)), examples.keep(np.sort(chosen))


def _unseen(validation: Examples, trained_on: Collection[str]) -> Examples:
    is_new = np.array([content not in trained_on for content in validation.content_ids])
    if is_new.all():
        return validation
    unseen = validation.keep(np.flatnonzero(is_new))
    if unseen.table.ignored.all():
        log.warning("The starting model was trained on the validation images, so their mAP is a training score.")
        return validation
    log.warning("Not validating on %s that the starting model was trained on.", counted(int((~is_new).sum()), "image"))
    return unseen


def with_one_class_list(
    source: Path, options: ReadOptions, training: Examples, validation: Examples
) -> tuple[Examples, Examples]:
    first, second = training.table, validation.table
    if (
        first.has_class_order
        and not second.has_class_order
        and class_numbers.has_bare_numbers(second)
        and not class_numbers.has_bare_numbers(first)
    ):
        second = class_numbers.name_classes(second, first.class_names, source)
    if options.classes:
        classes = list(read_class_names(options.classes, options.encoding))
    else:
        classes = class_numbers.joint_classes(map(class_numbers.with_every_number, (first, second)))
    return (
        replace(training, table=class_numbers.in_class_order(first, classes)),
        replace(validation, table=class_numbers.in_class_order(second, classes)),
    )

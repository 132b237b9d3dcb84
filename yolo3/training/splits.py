"""Chooses the training and the validation images, so that no image is in both and none is from the test split."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from yolo3.datasets import class_numbers
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.layout import Layout
from yolo3.datasets.split_names import split_name
from yolo3.datasets.splitting import content_ids, copy_groups
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.class_lists import read_class_names
from yolo3.io.files import content_id
from yolo3.io.listed_paths import short_path
from yolo3.training.data import Examples, checked_examples

log = logging.getLogger(__name__)

_VALIDATION_SHARE = 0.1
_MAX_VALIDATION_IMAGES = 500

ContentIds = set[str | None]


def load_examples(
    layout: Layout,
    split: Path | None = None,
    validation: Path | None = None,
    seed: int = 0,
    trained_on: Collection[str] = (),
) -> tuple[Examples, Examples]:
    """The training and the validation set.

    `validation` is a split of the data set, or labels of its own. `trained_on` has the content ids of the images that
    the starting model has seen, which would flatter it in validation.
    """
    data = layout.read(split or layout.training_split, strict=split is not None)
    read = cache(content_id)  # the validation images are met twice: in their split, and with their labels
    contents = content_ids(data.image_paths, read)
    reserved = _reserved(layout, set(contents), split is not None, read)
    held_out = None
    if validation:
        held_out = validation_set(layout, validation)
    elif "val" in reserved and layout.has_labels("val"):
        held_out = layout.read("val", strict=False)
    elif "val" in layout.missing:
        log.warning("%s.", layout.missing["val"])
    if held_out:
        held_out_contents = content_ids(held_out.image_paths, read)
        reserved["val"] = {*held_out_contents, *reserved.get("val", ())}
    data, contents = _without(data, contents, reserved)

    log.info("Labels: %s", data)
    training = checked_examples(data, contents)
    if held_out:
        log.info("Validation labels: %s", held_out)
        validating = checked_examples(held_out, held_out_contents)
    else:
        training, validating = hold_out(training, seed, trained_on)
    training, validating = with_one_class_list(layout, training, _unseen(validating, trained_on))
    for name, part in (("training", training), ("validation", validating)):
        if part.table.ignored.all():
            raise Yolo3Error(f"{layout.path}: the {name} set has no usable object; see `yolo3 labels check`")
    return training, validating


def _reserved(
    layout: Layout, training: ContentIds, is_chosen: bool, read: Callable[[Path], str]
) -> dict[str, ContentIds]:
    """The images of the declared val and test splits."""
    reserved: dict[str, ContentIds] = {}
    for name in ("val", "test"):
        if name not in layout.splits:
            continue
        own = set(content_ids(layout.images(name, strict=False), read)) - {None}
        # `--split trainval` means to train on val, and some files give one folder for every split.
        is_the_training_set = training - {None} <= own and (is_chosen or layout.training_split is not None)
        if own and not is_the_training_set and not (name == "val" and is_chosen and own <= training):
            reserved[name] = own
    return reserved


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
    own = find_layout(given, options)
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


def with_one_class_list(layout: Layout, training: Examples, validation: Examples) -> tuple[Examples, Examples]:
    options, first, second = layout.options, training.table, validation.table
    if (
        first.has_class_order
        and not second.has_class_order
        and class_numbers.has_bare_numbers(second)
        and not class_numbers.has_bare_numbers(first)
    ):
        second = class_numbers.name_classes(second, first.class_names, layout.path)
    if options.classes:
        classes = list(read_class_names(options.classes, options.encoding))
    else:
        classes = class_numbers.joint_classes(map(class_numbers.with_every_number, (first, second)))
    return (
        replace(training, table=class_numbers.in_class_order(first, classes)),
        replace(validation, table=class_numbers.in_class_order(second, classes)),
    )

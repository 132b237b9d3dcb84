"""Finds the one set of labels that a folder holds, or that belongs to a folder of images."""

import mmap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from yolo3.datasets.class_numbers import CLASS_LIST
from yolo3.datasets.formats import label_format
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.image_names import ROLE_FOLDERS, loose_stem
from yolo3.datasets.places import IMAGE_FOLDERS, LABEL_FOLDERS, children, image_folders_of, label_folders_of
from yolo3.datasets.recognition import LabelFiles, is_our_conversion, label_files, unedited_drafts
from yolo3.datasets.sources import Source
from yolo3.datasets.split_names import are_splits, first_split, split_in, split_of_folder, split_of_path
from yolo3.errors import Yolo3Error, listed
from yolo3.io.files import has_file, without_suffix
from yolo3.io.image_sets import images_under
from yolo3.io.listed_paths import plain_path, short_path
from yolo3.io.runs import DETECTIONS_FOLDER, RUN_FILE

_IMAGES_TO_LOOK_FOR = 20
_OTHER_COCO_TASKS = ("captions_", "person_keypoints_", "image_info_")


def sources_in(folder: Path, options: ReadOptions) -> list[Source]:
    """Empty if the folder holds no labels."""
    found = _candidates_in(folder, options)
    if not found and (folder / RUN_FILE).is_file() and (folder / DETECTIONS_FOLDER).is_dir():
        found = label_files(folder / DETECTIONS_FOLDER, options)  # drafts, which the user has named
    return _only_one(found, folder)


def guessed_sources(folder: Path, options: ReadOptions) -> list[Source]:
    """Files that no format recognises, so that a reader can say what is wrong with them."""
    for place in (*children(folder, LABEL_FOLDERS), folder):
        if found := label_files(place, options, guess=True):
            return _only_one(_separate_sets(found[0]), folder)
    return []


def sources_near(images: Path, options: ReadOptions) -> list[Source]:
    """Beside the images, in a labels folder inside or next to theirs, or in one file above them."""
    images = plain_path(images)
    found = _candidates_in(images, options)
    for place in label_folders_of(images):
        found += [each for labels in label_files(place, options) for each in _separate_sets(labels)]
    # A file in the folder above may be about something else, unless that folder is clearly the data set's root.
    roots = [place.parent for place in (images, images.parent) if place.name.lower() in IMAGE_FOLDERS]
    if not roots and not found:
        roots = [images.parent]
    above = [each for root in roots for each in _whole_sets_in(root, options)]
    if split := split_of_path(images):
        found, above = _of_split(found, split), _of_split(above, split)
    if len(found) > 1 or above:
        files = images_under(images)
        found = [labels for labels in (*found, *above) if _mentions_any(labels, files)] or found
    found = [labels for labels in found if unedited_drafts(labels.folder, labels.files) < len(labels.files)]
    return _only_one(found, images)


def _candidates_in(folder: Path, options: ReadOptions) -> list[LabelFiles]:
    found = [labels for place in children(folder, LABEL_FOLDERS) for labels in label_files(place, options)]
    if found:  # then other folders are not searched, as they may hold anything
        found += label_files(folder, options, recursive=False)
        found += [labels for place in children(folder, IMAGE_FOLDERS) for labels in label_files(place, options)]
    return [each for labels in found or label_files(folder, options) for each in _separate_sets(labels)]


def _whole_sets_in(folder: Path, options: ReadOptions) -> list[LabelFiles]:
    found = label_files(folder, options, recursive=False)
    return [each for labels in found if label_format(labels.format).file_name for each in _separate_sets(labels)]


def _separate_sets(labels: LabelFiles) -> list[LabelFiles]:
    """Files that each hold a whole set of labels are separate sets, unless each is a different split."""
    if not label_format(labels.format).file_name:
        return [labels]
    files = [file for file in labels.files if not Path(file).name.startswith(_OTHER_COCO_TASKS)]
    splits = {file: _split_of_file(file) for file in files or labels.files}
    named = [file for file, split in splits.items() if split]
    if len(named) != len({splits[file] for file in named}) or len(named) < 2:
        return [labels._replace(files=[file]) for file in splits]
    return [labels._replace(files=named), *(labels._replace(files=[file]) for file in splits if not splits[file])]


def _split_of_file(file: str) -> str:
    *folders, name = file.split("/")
    return first_split(folders) or split_in(name)


def _of_split(found: list[LabelFiles], split: str) -> list[LabelFiles]:
    """Without the files that hold the whole of another split."""
    kept = []
    for labels in found:
        files = labels.files
        if label_format(labels.format).file_name:
            files = [file for file in files if _split_of_file(file) in ("", split)]
        if files:
            kept.append(labels._replace(files=files))
    return kept


def _mentions_any(labels: LabelFiles, images: Sequence[str]) -> bool:
    if not label_format(labels.format).file_name:
        return not {loose_stem(without_suffix(file)) for file in labels.files}.isdisjoint(map(loose_stem, images))
    names = [image.rpartition("/")[2] for image in images[:: max(1, len(images) // _IMAGES_TO_LOOK_FOR)]]
    words = [(name if len(name) < 12 else without_suffix(name)).encode(errors="replace") for name in names]
    for name in labels.files:
        with (labels.folder / name).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            if any(text.find(word) >= 0 for word in words):
                return True
    return False


def _only_one(found: list[LabelFiles], folder: Path) -> list[Source]:
    if len(found) > 1:  # an unedited conversion only repeats its original
        found = [labels for labels in found if not is_our_conversion(labels)] or found
    if len(found) > 1:
        choices = listed(f"{short_path(_place(labels))} ({labels.format})" for labels in found)
        remedy = "name one of them" if len(set(map(_place, found))) == len(found) else "name the format to read"
        raise Yolo3Error(f"{short_path(folder)}: has more than one set of labels: {choices}; {remedy}")
    return _sources(found[0]) if found else []


def _place(labels: LabelFiles) -> Path:
    return labels.folder / labels.files[0] if label_format(labels.format).file_name else labels.folder


def _sources(labels: LabelFiles) -> list[Source]:
    """One for each split, and for each folder that has a class list of its own."""
    name, folder, files = labels
    if label_format(name).file_name:
        splits = [_split_of_file(file) if len(files) > 1 else split_of_path(folder / file) for file in files]
        return [
            Source(
                format=name,
                folder=(folder / file).parent,
                files=[Path(file).name],
                split=split,
                prefix=f"{split}/" if len(files) > 1 else "",
            )
            for file, split in zip(files, splits, strict=True)
        ]

    groups = _by_part(labels)
    if len(groups) == 1:
        return [Source(format=name, folder=folder, files=files, split=split_of_path(folder))]
    near = tuple(image_folders_of(folder))
    prefixes = {
        part: "".join(f"{each}/" for each in part.split("/") if each and each.lower() not in ROLE_FOLDERS)
        for part, _ in groups
    }
    return [
        Source(
            format=name,
            folder=folder / part,
            files=own,
            split=split,
            prefix=prefixes[part],
            more_image_folders=near,
            inner_parts=() if part else tuple(filter(None, prefixes.values())),
        )
        for (part, split), own in groups.items()
    ]


def _by_part(labels: LabelFiles) -> dict[tuple[str, str], list[str]]:
    """The files below each part's folder, by that folder and its split."""
    folders = {folder: folder.split("/") for folder in {file.rpartition("/")[0] for file in labels.files}}
    splits = {folder: list(map(split_of_folder, names)) for folder, names in folders.items()}
    is_split = are_splits([next(filter(None, each), "") for each in splits.values()])
    parts = {}
    for folder, names in folders.items():
        split = next(filter(None, splits[folder]), "") if is_split else ""
        depth = splits[folder].index(split) + 1 if split else 0
        if split and depth < len(names) and names[depth].lower() in ROLE_FOLDERS:
            depth += 1
        if folder and label_format(labels.format).classes == "numbers":
            for end in range(depth + 1, len(names) + 1):  # the deepest folder with a class list is the part
                if has_file(labels.folder, "/".join([*names[:end], CLASS_LIST])):
                    depth = end
        parts[folder] = "".join(f"{name}/" for name in names[:depth]), split
    groups = defaultdict(list)
    for file in labels.files:
        part, split = parts[file.rpartition("/")[0]]
        groups[part, split].append(file.removeprefix(part))
    return groups

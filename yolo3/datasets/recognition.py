"""Tells which files in a folder are labels, and in which format."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from yolo3.datasets.formats import LABEL_FORMATS, label_format
from yolo3.datasets.formats.record import HEAD_BYTES, ReadOptions
from yolo3.datasets.split_names import SPELLINGS
from yolo3.io.files import numbered_lines, read_head, walk, without_suffix
from yolo3.io.image_sets import IMAGE_SUFFIXES
from yolo3.io.ledger import Entry, ledger_path, unchanged_files
from yolo3.io.listed_paths import plain_path
from yolo3.io.runs import DETECTIONS_FOLDER, RUN_FILE

_NOT_BOXES = ("classes.txt", "_classes.txt", "readme.txt", "license.txt", "readme.dataset.txt", "readme.roboflow.txt")
_SAMPLE = 12
DRAFTS = "\nmade from detections"  # ends such a file's origin in the ledger
# For files that no format recognises: the reader whose message will best say what is wrong.
_GUESSES = {".xml": "voc", ".txt": "txt", ".json": "coco", ".csv": "tensorflow"}


class LabelFiles(NamedTuple):
    """Files of one format. Where each holds a whole set of labels, they may be splits or separate sets."""

    format: str
    folder: Path
    files: list[str]


def box_files(files: Sequence[str]) -> list[str]:
    """Without the class lists and notes that lie among them."""
    return [file for file in files if file.rpartition("/")[2].lower() not in _NOT_BOXES]


def is_image_list(head: str) -> bool:
    return any(line.strip('"').lower().endswith(IMAGE_SUFFIXES) for _, line in numbered_lines(head)[:2])


def format_of_file(path: Path, options: ReadOptions) -> str | None:
    """A file that the user named may have any suffix."""
    head = read_head(path, HEAD_BYTES, options.encoding)
    names = sorted(LABEL_FORMATS, key=lambda name: not label_format(name).file_name)  # one-file formats first
    return next((name for name in names if label_format(name).recognise(head)), None)


def guess_format(path: Path) -> str:
    return _GUESSES.get(path.suffix.lower(), "txt")


def label_files(folder: Path, options: ReadOptions, recursive: bool = True, guess: bool = False) -> list[LabelFiles]:
    """With `guess`, files that no format recognises go to their suffix's usual reader."""
    suffixes = {name: label_format(name).suffix for name in LABEL_FORMATS}
    files = _without_runs(folder, box_files(walk(folder, set(suffixes.values()), recursive)))
    found = []
    for suffix in dict.fromkeys(suffixes.values()):
        own = [file for file in files if file.lower().endswith(suffix) and "ImageSets/" not in file]
        names = [name for name in suffixes if suffixes[name] == suffix]
        found += _recognised(folder, own, names, options, guess)
    return [each for each in found if options.format in (None, each.format)]


def _without_runs(folder: Path, files: list[str]) -> list[str]:
    """What `detect` wrote is never taken for labels, though it may look like them."""
    records = [file for file in files if file.endswith(RUN_FILE) and '"detector"' in read_head(folder / file, 200)]
    ours = (*records, *(f"{record.removesuffix(RUN_FILE)}{DETECTIONS_FOLDER}/" for record in records))
    return [file for file in files if not file.startswith(ours)] if ours else files


def _recognised(
    folder: Path, files: list[str], names: list[str], options: ReadOptions, guess: bool
) -> list[LabelFiles]:
    """Opens only a sample, with the files that are least like the rest."""
    unusual = sorted(files, key=lambda file: (file[-7:-5].isdigit(), file.count("/")))
    sample = dict.fromkeys(unusual[: 2 * _SAMPLE] + files[:: max(1, len(files) // _SAMPLE)])
    votes = Counter[str]()  # for the formats with a file for each image
    whole_sets: dict[str, str] = {}  # the format of each file that holds a whole set of labels
    lists: set[str] = set()
    has_text = False
    for number, file in enumerate(chain(sample, files)):
        if has_text and number >= len(sample):  # it goes on only while every file is empty
            break
        head = read_head(f"{folder}/{file}", HEAD_BYTES, options.encoding)
        name = next((name for name in names if label_format(name).recognise(head)), None)
        if name and label_format(name).file_name:
            whole_sets[file] = name
        elif name:
            votes[name] += 1
        elif is_image_list(head) or (head.strip() and without_suffix(file.rpartition("/")[2]).lower() in SPELLINGS):
            lists.add(file)
            continue
        has_text = has_text or bool(head.strip())

    found = [
        LabelFiles(name, folder, sorted(file for file in whole_sets if whole_sets[file] == name))
        for name in dict.fromkeys(whole_sets.values())
    ]
    rest = [file for file in files if file not in whole_sets and file not in lists]
    if rest and (votes or guess):
        name = max(names, key=votes.__getitem__) if votes else guess_format(Path(rest[0]))
        if options.format in names and (not votes or not label_format(options.format).file_name):
            name = options.format
        found.append(LabelFiles(name, folder, rest))
    return found


def is_our_conversion(labels: LabelFiles) -> bool:
    """Whether `labels convert` wrote all these files, and nobody has edited them."""
    return len(_unedited(labels.folder, labels.files, "labels")) == len(labels.files)


def unedited_drafts(folder: Path, files: Sequence[str]) -> int:
    """How many of these label files are a model's detections, which nobody has corrected."""
    written = _unedited(folder, files, "detect") if plain_path(folder).name == DETECTIONS_FOLDER else []
    return len(written) or sum(DRAFTS in entry.origin for entry in _unedited(folder, files, "labels", DRAFTS.strip()))


def _unedited(folder: Path, files: Sequence[str], job: str, needed_word: str = "") -> list[Entry]:
    """The entries of the nearest ledger. One without `needed_word` is not worth checking."""
    folder = plain_path(folder)
    for output in (folder / files[0]).parents[: files[0].count("/") + 3]:
        ledger = ledger_path(output, job)
        if ledger.is_file() and needed_word.encode() in ledger.read_bytes():
            ours = unchanged_files(output, job)
            names = (os.path.relpath(folder / file, output).replace(os.sep, "/") for file in files)
            return [ours[name] for name in names if name in ours]
    return []

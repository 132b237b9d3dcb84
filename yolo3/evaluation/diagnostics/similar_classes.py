"""Which classes count as similar when a detection has the wrong one."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from yolo3.errors import listed
from yolo3.io.files import numbered_lines, read_text
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Flags
from yolo3.structures.class_names import pair_classes

log = logging.getLogger(__name__)

Groups = Sequence[Sequence[str]]

# After Hoiem, Chodpathumwan and Dai (2012), whose analysis the YOLO paper uses.
VOC_GROUPS: Groups = (
    ("aeroplane", "bicycle", "boat", "bus", "car", "motorbike", "train"),
    ("bird", "cat", "cow", "dog", "horse", "person", "sheep"),
    ("chair", "diningtable", "sofa"),
    ("aeroplane", "bird"),
)


def read_groups(path: Path, encoding: str = "utf-8") -> Groups:
    """One group a line. Commas, semicolons or tabs separate the names, or spaces if there are none of those."""
    lines = [line.replace(";", ",").replace("\t", ",") for _, line in numbered_lines(read_text(path, encoding))]
    groups = [line.split(",") if "," in line else line.split() for line in lines]
    return [[name.strip(' "') for name in group if name.strip(' "')] for group in groups]


def similarity(truth: BoxTable, groups: Groups | None = None) -> Flags:
    """(classes, classes). By default the groups are COCO's supercategories where there are any, or else VOC's."""
    names = truth.class_names
    members = [pair_classes(group, names) for group in (VOC_GROUPS if groups is None else groups)]
    if groups is None and any(supercategories := truth.supercategories or ()):
        kinds = set(supercategories) - {"", "none"}
        members = [[position for position, own in enumerate(supercategories) if own == kind] for kind in kinds]
    unknown = []
    for listed_names, positions in zip(groups or (), members, strict=False):
        unknown += [name for name, position in zip(listed_names, positions, strict=True) if position < 0]
    if unknown:
        log.warning("The groups of similar classes name %s, which neither side has.", listed(unknown))
    similar = np.zeros((len(names), len(names)), bool)
    for group in members:
        present = [position for position in group if position >= 0]
        similar[np.ix_(present, present)] = True
    return similar

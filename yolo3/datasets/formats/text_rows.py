"""Lines of a label followed by numbers, which four of the formats are made of."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error, counted
from yolo3.io.files import numbered_lines, read_text
from yolo3.structures.boxes import LARGEST_NUMBER, Doubles, Flags, Indices

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"

_LINES_AT_ONCE = 20_000
_LINES_TO_RECOGNISE = 20
_HEADER = re.compile(
    r"(?i)(class|label|name|image)\w*\s+((conf|score)\w*\s+)?(left|x_?min|x1|cx)\s+(top|y_?min|y1|cy)(\s+[a-z]\w*){2,3}"
)
_NUMBER_AT_END = re.compile(r"\s-?[0-9]+(\.[0-9]*)?$")
_STRAY_NUMBER = re.compile(r"\s(0?\.\d+|1\.0+|\d(\.\d+)?[eE]-\d+)$|^[\d.]+\s[\d.\s]+$")


class Rows(NamedTuple):
    file_ids: Indices
    labels: list[str]
    label_ids: Indices
    numbers: Doubles
    difficult: Flags

    def boxes_and_scores(self, score_first: bool) -> tuple[Doubles, Doubles | None]:
        """Four numbers in a line are a box. A fifth is its score, before or after the box."""
        if self.numbers.shape[1] == 4:
            return self.numbers, None
        if score_first:
            return self.numbers[:, 1:], self.numbers[:, 0].copy()
        return self.numbers[:, :-1], self.numbers[:, -1].copy()


class _Batch(NamedTuple):
    lengths: list[int]  # rows in each file
    labels: list[str]
    label_ids: Indices
    numbers: Doubles
    difficult: Flags


def most_lines(head: str, fits: Callable[[list[str]], bool]) -> bool:
    """Whether the fields of half the first lines fit, so that a header or a bad row does not change the answer."""
    lines = numbered_lines(head)[:_LINES_TO_RECOGNISE]
    return 2 * sum(fits(line.split()) for _, line in lines) >= len(lines) > 0


def read_rows(
    folder: Path, files: Sequence[str], layout: str, encoding: str, rewrite: Callable[[str], str] | None = None
) -> Rows:
    """`layout` names the fields, such as 'class left top right bottom [difficult]'. Labels may hold spaces.

    `rewrite` brings a line of another shape into that layout.
    """
    width = len(layout.removesuffix(" [difficult]").split())
    positions: dict[str, int] = defaultdict(count().__next__)
    lengths: list[int] = []
    label_ids, numbers, difficult = [], [], []
    for texts in _in_batches(folder, files, encoding):
        batch = _parse_at_once(texts, width)
        if not batch and rewrite:
            texts = {path: "\n".join(map(rewrite, text.splitlines())) for path, text in texts.items()}
            batch = _parse_at_once(texts, width)
        batch = batch or _parse_by_line(texts, width, layout)
        joint_ids = np.array([positions[label] for label in batch.labels], np.int64)
        lengths += batch.lengths
        label_ids.append(joint_ids[batch.label_ids])
        numbers.append(batch.numbers)
        difficult.append(batch.difficult)
    file_ids = np.repeat(np.arange(len(files)), lengths)
    labels, sorted_ids = sort_labels(list(positions), np.concatenate(label_ids))
    return Rows(file_ids, labels, sorted_ids, np.concatenate(numbers), np.concatenate(difficult))


def sort_labels(labels: list[str], ids: Indices) -> tuple[list[str], Indices]:
    """The labels in order, numbers by their value, and `ids` renumbered to match."""
    order = sorted(range(len(labels)), key=lambda i: (len(labels[i]) if labels[i].isdecimal() else np.inf, labels[i]))
    return [labels[i] for i in order], np.argsort(order)[ids]


def format_number(value: float) -> str:
    """Without an exponent or trailing zeros, and without the noise that arithmetic leaves in the last digits."""
    return f"{value + 0:.8f}".rstrip("0").rstrip(".")


def _in_batches(folder: Path, files: Iterable[str], encoding: str) -> Iterator[dict[str, str]]:
    texts: dict[str, str] = {}
    lines = 0
    for file in files:
        path = f"{folder}/{file}"
        texts[path] = read_text(path, encoding)
        lines += texts[path].count("\n") + 1
        if lines > _LINES_AT_ONCE:
            yield texts
            texts, lines = {}, 0
    yield texts


def _parse_at_once(texts: dict[str, str], width: int) -> _Batch | None:
    """NumPy's parser, for files in which every line has just the expected fields."""
    lines_by_file = [text.strip().splitlines() for text in texts.values()]
    lines = [line for file in lines_by_file for line in file]
    positions: dict[str, int] = defaultdict(count().__next__)
    values = np.empty((0, width))
    try:
        if lines:
            values = np.loadtxt(lines, comments=None, converters={0: positions.__getitem__}, ndmin=2)
    except ValueError:
        return None
    if values.shape != (len(lines), width) or not (np.abs(values) <= LARGEST_NUMBER).all() or "#" in positions:
        return None
    label_ids, numbers = np.hsplit(values, [1])
    lengths = [len(file) for file in lines_by_file]
    return _Batch(lengths, list(positions), label_ids.ravel().astype(np.int64), numbers, np.zeros(len(lines), bool))


def _is_shifted(values: list[float], last_word: str) -> bool:
    """Whether the corners make no box, but would if the label's last word were the first number."""
    shifted = [float(last_word), *values[:-1]]
    return not _makes_a_box(values[-4:]) and _makes_a_box(shifted[-4:])


def _makes_a_box(corners: list[float]) -> bool:
    return corners[0] <= corners[2] and corners[1] <= corners[3]


def _parse_by_line(texts: dict[str, str], width: int, layout: str) -> _Batch:
    positions: dict[str, int] = {}
    lengths, label_ids, rows, difficult_flags = [], [], [], []
    allows_difficult = layout.endswith("[difficult]")
    has_class_and_corners = not layout.startswith("image") and "right" in layout
    for path, text in texts.items():
        lines = numbered_lines(text)
        if lines and _HEADER.fullmatch(lines[0][1]):
            del lines[0]
        lengths.append(len(lines))
        for number, line in lines:
            difficult = allows_difficult and line[-9:].lower() == "difficult"
            label, *fields = (line[:-9] if difficult else line).rsplit(None, width - 1) or [""]
            try:
                values = [float(field) for field in fields]
            except ValueError:
                values = []
            label = " ".join(label.split())
            valid = label in positions or not _STRAY_NUMBER.search(label)
            if len(values) != width - 1 or not valid or not sum(map(abs, values)) <= LARGEST_NUMBER:
                found = counted(len(line.split()), "field")
                raise Yolo3Error(f"{path}:{number}: found {line[:80]!r} ({found}), but a line is: {layout}")
            if has_class_and_corners and _NUMBER_AT_END.search(label) and _is_shifted(values, label.split()[-1]):
                raise Yolo3Error(f"{path}:{number}: found {line[:80]!r}, with a number too many; a line is: {layout}")
            label_ids.append(positions.setdefault(label, len(positions)))
            rows.append(tuple(values))  # the garbage collector soon stops tracking a tuple of floats
            difficult_flags.append(difficult)
    numbers = np.array(rows, np.float64).reshape(-1, width - 1)
    return _Batch(lengths, list(positions), np.array(label_ids, np.int64), numbers, np.array(difficult_flags, bool))

"""`labels.check`, `labels.split` and `labels.convert`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict, Unpack

from yolo3.commands.inputs import read_options
from yolo3.datasets.checks import Problem, check_labels, check_splits
from yolo3.datasets.conversion import convert_labels, read_for_conversion
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.formats import LABEL_FORMATS, require_format
from yolo3.datasets.formats.record import BoxFormat, ReadOptions
from yolo3.datasets.split_names import SPLITS
from yolo3.datasets.splitting import split_dataset, write_splits
from yolo3.datasets.ultralytics_tree import write_tree
from yolo3.errors import Yolo3Error, counted, listed, require_known_keywords
from yolo3.io.files import PathLike, optional_path

__all__ = ["LabelCheck", "LabelOptions", "WrittenLabels", "check", "convert", "split"]


class LabelOptions(TypedDict, total=False):
    """The keywords that say how labels are read.

    Args:
        data_format: The labels' format, where the files are ambiguous. The command calls it `from`.
        images: The folder of the images, where it is not near the labels.
        classes: A file of names for classes that are given as numbers.
        box_format: The box layout in txt files: "xyxy", the default, or "xywh".
        encoding: The encoding of text files. By default "utf-8".
    """

    data_format: str | None
    images: PathLike | None
    classes: PathLike | None
    box_format: BoxFormat
    encoding: str


@dataclass(frozen=True, repr=False)
class LabelCheck:
    """What `labels.check` found.

    Attributes:
        problems: Each has a `kind`, a `where` and a `detail`.
        datasets: The labels that were read.
        parts: The splits or sources, by name, that were checked for shared images.
        warnings: What was assumed or not checked.
    """

    problems: list[Problem]
    datasets: list[Dataset]
    parts: dict[str, Dataset]
    warnings: list[str]

    def __repr__(self) -> str:
        return f"<LabelCheck of {listed(self.parts)}: {counted(len(self.problems), 'problem')}>"


@dataclass(frozen=True)
class WrittenLabels:
    """Labels or lists that were written. It can be given wherever a data set's path is taken.

    Attributes:
        path: What to read them from.
        dataset: The labels. After `labels.split`, it has the new splits.
        warnings: What was assumed or lost.
    """

    path: Path
    dataset: Dataset
    warnings: list[str]

    def __fspath__(self) -> str:
        return str(self.path)


def check(
    *sources: PathLike | Dataset, split: PathLike | Sequence[PathLike] | None = None, **options: Unpack[LabelOptions]
) -> LabelCheck:
    """Find faults in labels, and images that splits or sources share.

    Args:
        sources: Each is a data set's path, or a `Dataset`.
        split: One or several splits or lists of images. By default the data set's own splits.
    """
    if not sources:
        raise Yolo3Error("give the labels to check")
    reading = _reading(options)
    splits: Sequence[PathLike | None] = [split] if isinstance(split, str | os.PathLike) else split or [None]
    datasets: list[Dataset] = []
    parts: dict[str, Dataset] = {}
    for source in sources:
        prefix = f"{source} " if len(sources) > 1 else ""
        for chosen in splits:
            if isinstance(source, Dataset):
                data = source[str(chosen)] if chosen else source
            else:
                data = find_layout(Path(source), reading, chosen).read(chosen)
            datasets.append(data)
            own = {str(chosen): data} if chosen else {name: data[name] for name in SPLITS if name in data}
            parts |= {prefix + name: part for name, part in own.items()} or {str(source): data}

    problems = [problem for data in datasets for problem in check_labels(data)]
    if len(parts) > 1:
        problems += check_splits(parts)
    warnings = [warning for data in datasets for warning in data.warnings]
    if not all(data.image_folders for data in datasets):
        warnings.append("The images were not found, so they were not checked; give `images`.")
    return LabelCheck(list(dict.fromkeys(problems)), datasets, parts, list(dict.fromkeys(warnings)))


def split(
    source: PathLike,
    output: PathLike,
    *,
    val: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    force: bool = False,
    **options: Unpack[LabelOptions],
) -> WrittenLabels:
    """Divide a data set into train, val and test. It writes three lists and a `data.yaml`, and moves no image.

    Args:
        source: A data set's path.
        output: The folder to write into.
        val, test: Their shares of the images.
        seed: The random seed for the division.
        force: Also replace files that cannot be made again.
    """
    layout = find_layout(_path_of(source), _reading(options))
    data = layout.read()
    splits = split_dataset(data, val, test, seed)
    write_splits(layout, data, splits, Path(output), force)
    warnings = data.warnings
    if data.splits:
        warnings.append(f"The data set has splits of its own ({listed(data.splits)}); these lists replace them all.")
    if lost := data.image_paths.count(None):
        warnings.append(f"Found no file for {counted(lost, 'image')}, so their copies may be split up; give `images`.")
    return WrittenLabels(Path(output, "data.yaml"), replace(data, splits=splits), warnings)


def convert(
    source: PathLike,
    output: PathLike,
    *,
    to: str,
    split: PathLike | None = None,
    score: float | None = None,
    force: bool = False,
    **options: Unpack[LabelOptions],
) -> WrittenLabels:
    """Write labels or detections as labels in another format.

    Args:
        source: The path of labels, or of detections.
        output: A folder, or a file where the format has one.
        to: A label format's name, or "ultralytics" for that tool's whole tree.
        split: Only these images: a split's name, or a file that lists them.
        score: For detections: the lowest to keep. By default the run's, or else 0.3.
        force: Also replace files that cannot be made again.
    """
    require_format(to, (*LABEL_FORMATS, "ultralytics"))
    reading, output = _reading(options), Path(output)
    data, classes = read_for_conversion(_path_of(source), reading, optional_path(split), score)
    if to == "ultralytics":
        losses = write_tree(data, output, classes, bool(reading.classes), force)
    else:
        losses = convert_labels(data, to, output, classes, bool(reading.classes), force)
    return WrittenLabels(output, data, [*data.warnings, *losses])


def _reading(options: LabelOptions) -> ReadOptions:
    require_known_keywords(options, LabelOptions)
    return read_options(options.get("data_format"), options.get("images"), options)


def _path_of(source: PathLike) -> Path:
    if isinstance(source, Dataset):
        raise Yolo3Error("this function needs the path of the labels, not a Dataset")
    return Path(source)

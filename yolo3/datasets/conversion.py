"""Writes labels in another format, and says what that format cannot hold."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo3.datasets.checks import check_labels
from yolo3.datasets.formats import box_txt, coco, keras_lines, voc, yolo_txt
from yolo3.datasets.ground_truth import Labels
from yolo3.datasets.image_names import labels_in_pixels, locate_images, with_image_sizes
from yolo3.datasets.reading import in_class_order, with_every_number
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.class_lists import read_class_names
from yolo3.io.output_folder import OutputFolder
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import txt_name

_SINGLE_FILES = {"coco": "instances.json", "keras": "annotations.txt"}
_SIZE_FAULTS = ("wrong size", "EXIF rotation", "box outside the image")
_NEVER_READ = {"voc": "pose, truncation and <part> boxes", "coco": "segmentation masks, keypoints and licences"}


def convert_labels(labels: Labels, target: str, output: Path, class_order: Sequence[str] | None = None) -> list[str]:
    """Write the labels into the folder `output`, or for COCO and keras-yolo3 into a file of that name.

    Returns a sentence for each kind of thing that was lost.
    """
    table = in_class_order(labels.table, class_order) if class_order else with_every_number(labels.table)
    if target != "yolo":
        table = labels_in_pixels(table, labels.image_folder, "turning fractions into pixels")
    if target in ("voc", "coco") or (target == "yolo" and not table.normalised):
        table = with_image_sizes(table, labels.image_folder, f"the {target} format")
    losses = _losses(table, target)
    if target == "yolo" and (doubts := [each for each in check_labels(labels) if each.kind in _SIZE_FAULTS]):
        first = doubts[0]
        losses.append(
            f"Fractions may be wrong in {counted(len(doubts), 'place')}; {first.where}: {first.kind}: {first.detail}."
        )
    if target in ("yolo", "keras"):
        table = table[~table.ignored]

    paths = locate_images(table, labels.image_folder)
    table = replace(
        table, image_files=[_image_file(table, i, path, labels.image_folder) for i, path in enumerate(paths)]
    )
    assert table.image_files is not None
    is_file = target in _SINGLE_FILES and output.suffix.lower() in (".json", ".txt")
    folder, single = (output.parent, output.name) if is_file else (output, _SINGLE_FILES.get(target, ""))
    if target == "coco":
        files = {single: coco.write_labels(table)}
    elif target == "keras":
        entries = [str(path.absolute()) if path else file for path, file in zip(paths, table.image_files, strict=True)]
        files = {single: keras_lines.write(table, entries).encode()}
        if spaced := [entry for entry in entries if " " in entry]:
            losses.append(f"keras-yolo3 itself cannot read {counted(len(spaced), 'path')} with a space.")
    else:
        writer = {"voc": voc.write, "yolo": yolo_txt.write, "txt": box_txt.write}[target]
        files = {name: text.encode() for name, text in writer(table)}
    class_list = "".join(f"{name}\n" for name in table.class_names).encode()
    if target in ("yolo", "keras"):
        if "classes.txt" in files:
            raise Yolo3Error("an image is called 'classes', which is the name of the class list; rename it")
        existing = folder / "classes.txt"  # several splits may share one list
        if not existing.exists():
            files["classes.txt"] = class_list
        elif list(read_class_names(existing)) != list(table.class_names):
            raise Yolo3Error(
                f"{existing}: numbers the classes differently; give it as --classes, or choose another folder"
            )
    source = labels.path.resolve() if labels.path else None
    if source in (output.resolve(), (folder / single).resolve()) and target == labels.table.format:
        raise Yolo3Error(f"{output}: is the source, and would be overwritten; choose another place")
    # Converted labels are the user's data from now on, so a later conversion removes none of them.
    written = OutputFolder(folder, "labels", list(files), keep=None)
    for name, data in files.items():
        written.write(name, data)
    return losses


def _image_file(table: BoxTable, image: int, path: Path | None, folder: Path | None) -> str:
    if path and folder:
        return path.relative_to(folder).as_posix()
    name, recorded = table.images[image], table.image_files[image] if table.image_files else ""
    return recorded if table.format in ("coco", "keras") else name + (Path(recorded).suffix or ".jpg")


def _losses(table: BoxTable, target: str) -> list[str]:
    difficult, crowds = (0 if flags is None else int(flags.sum()) for flags in (table.difficult, table.crowd))
    fractional = int((np.abs(table.boxes - table.boxes.round()) > 1e-3).any(axis=1).sum())
    spaced = [name for name in table.class_names if name != txt_name(name)]
    unused = [table.class_names[i] for i in np.setdiff1d(np.arange(len(table.class_names)), table.class_ids)]
    unflagged, named = target in ("yolo", "keras"), target in ("voc", "txt")
    has_sizes = table.format in ("voc", "coco")
    cases = [
        (unflagged and difficult, f"Left out {counted(difficult, 'difficult object')}: the format has no such flag."),
        (unflagged and crowds, f"Left out {counted(crowds, 'crowd')}: the format has no such flag."),
        (named and crowds, f"Marked {counted(crowds, 'crowd')} as difficult, the nearest thing the format has."),
        (target == "coco" and difficult, f"Marked {counted(difficult, 'difficult object')} as iscrowd."),
        (target == "keras" and fractional, f"Rounded the corners of {counted(fractional, 'box')} to whole pixels."),
        (target == "txt" and spaced, f"Wrote _ for the spaces in {listed(spaced)}."),
        (named and unused, f"The format has no class list, so classes without objects are lost: {listed(unused)}."),
        (has_sizes and target not in ("voc", "coco"), "The format does not hold the images' sizes."),
        (table.format == "coco" != target, "The format does not hold ids, mask areas or supercategories."),
        (has_sizes, f"Not carried over, where the source has them: {_NEVER_READ.get(table.format)}."),
    ]
    return [sentence for applies, sentence in cases if applies]

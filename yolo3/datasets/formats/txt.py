"""One txt file for each image, in VOC's pixels: our detections, and Cartucho/mAP's labels and detections."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from yolo3.datasets.formats.record import BoxFormat, Format, ReadOptions
from yolo3.datasets.formats.text_rows import NUMBER, Rows, format_number, most_lines, read_rows
from yolo3.io.files import without_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import from_voc_pixels, to_voc_pixels, xywh_to_corners
from yolo3.structures.class_names import txt_name
from yolo3.structures.detections import Detections

LABEL_LAYOUT = "class left top right bottom [difficult]"
DETECTION_LAYOUT = "class score left top right bottom"
_SCORED_LINE = "%s %.6f %.2f %.2f %.2f %.2f\n"


def recognise(head: str) -> bool:
    return most_lines(head, _is_label)


def _is_label(fields: list[str]) -> bool:
    fields = fields[:-1] if fields[-1].lower() == "difficult" else fields
    has_score = len(fields) > 5 and "." in fields[-5] and re.fullmatch(NUMBER, fields[-5])
    return len(fields) >= 5 and not has_score and all(re.fullmatch(NUMBER, field) for field in fields[-4:])


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    return to_table(files, read_rows(folder, files, LABEL_LAYOUT, options.encoding), options.box_format)


def to_table(files: Sequence[str], rows: Rows, box_format: BoxFormat) -> BoxTable:
    boxes, scores = rows.boxes_and_scores(score_first=True)
    return BoxTable(
        [without_suffix(file) for file in files],
        rows.labels,
        rows.file_ids,
        rows.label_ids,
        from_voc_pixels(xywh_to_corners(boxes) if box_format == "xywh" else boxes),
        scores=scores,
        difficult=rows.difficult if scores is None else None,
        format="txt",
    )


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    boxes, ignored = to_voc_pixels(table.boxes), table.ignored
    for image, rows in zip(table.images, table.rows_by_image(), strict=True):
        names = [txt_name(table.class_names[class_id]) for class_id in table.class_ids[rows].tolist()]
        if table.scores is None:
            lines = []
            for name, box, is_ignored in zip(names, boxes[rows].tolist(), ignored[rows].tolist(), strict=True):
                flag = " difficult" if is_ignored else ""
                lines.append(f"{name} {' '.join(map(format_number, box))}{flag}\n")
        else:
            lines = scored_lines(names, table.scores[rows].tolist(), boxes[rows].tolist())
        yield f"{image}.txt", "".join(lines)


def scored_lines(labels: Sequence[str], scores: Sequence[float], boxes: Sequence[Sequence[float]]) -> list[str]:
    return [_SCORED_LINE % (label, score, *box) for label, score, box in zip(labels, scores, boxes, strict=True)]


def detections_text(found: Detections, txt_names: Sequence[str]) -> str:
    """What `write` gives for one image, without the cost of a table."""
    labels = [txt_names[class_id] for class_id in found.class_ids.tolist()]
    return "".join(scored_lines(labels, found.scores.tolist(), to_voc_pixels(found.boxes).tolist()))


FORMAT = Format(
    suffix=".txt",
    recognise=recognise,
    read=read,
    write=write,
    boxes="voc pixels",
    classes="one-word names",
    ignored_as="difficult",
)

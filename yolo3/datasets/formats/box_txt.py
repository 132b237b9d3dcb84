"""One txt file for each image, in VOC's pixels: our detections, and Cartucho/mAP's labels and detections."""

from collections.abc import Iterator, Sequence
from typing import Literal

from yolo3.datasets.formats.text_rows import Rows, format_number
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import from_voc_pixels, to_voc_pixels, xywh_to_corners
from yolo3.structures.class_names import txt_name

BoxFormat = Literal["xyxy", "xywh"]
LABEL_LAYOUT = "class left top right bottom [difficult]"
DETECTION_LAYOUT = "class score left top right bottom"


def to_table(images: Sequence[str], rows: Rows, box_format: BoxFormat) -> BoxTable:
    scored = rows.numbers.shape[1] == 5
    boxes = rows.numbers[:, -4:]
    return BoxTable(
        images,
        rows.labels,
        rows.file_ids,
        rows.label_ids,
        from_voc_pixels(xywh_to_corners(boxes) if box_format == "xywh" else boxes),
        scores=rows.numbers[:, 0].copy() if scored else None,
        difficult=None if scored else rows.difficult,
        format="txt",
    )


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    boxes, ignored = to_voc_pixels(table.boxes), table.ignored
    for image, rows in zip(table.images, table.rows_by_image(), strict=True):
        names = [txt_name(table.class_names[class_id]) for class_id in table.class_ids[rows].tolist()]
        if table.scores is None:
            lines = [
                f"{name} {' '.join(map(format_number, box))}{' difficult' * hard}\n"
                for name, box, hard in zip(names, boxes[rows].tolist(), ignored[rows].tolist(), strict=True)
            ]
        else:
            lines = scored_lines(names, table.scores[rows].tolist(), boxes[rows].tolist())
        yield f"{image}.txt", "".join(lines)


def scored_lines(labels: Sequence[str], scores: Sequence[float], boxes: Sequence[Sequence[float]]) -> list[str]:
    return [
        f"{label} {score:.6f} {left:.2f} {top:.2f} {right:.2f} {bottom:.2f}\n"
        for label, score, (left, top, right, bottom) in zip(labels, scores, boxes, strict=True)
    ]

"""A video's CSV file, and what its objects add up to."""

from collections import Counter
from collections.abc import Callable

from yolo3.datasets.formats.csv_rows import as_text, csv_text
from yolo3.io.video_frames import SourceFrame
from yolo3.structures.detections import CORNER_NAMES, NO_TRACK, Detections

TABLE_FILE = "detections.csv"


class VideoTable:
    def __init__(self, append: Callable[[bytes], None], class_names: list[str], is_tracked: bool) -> None:
        self._append = append
        self.counts = Counter[str]()  # of each class: the distinct objects if tracked, else the most in one frame
        self._highest_id = 0
        header = ["frame", "time", "class", "score", *CORNER_NAMES, *["track_id"] * is_tracked]
        append(csv_text([header]).encode("utf-8" if "".join(class_names).isascii() else "utf-8-sig"))

    def add(self, frame: SourceFrame, found: Detections) -> None:
        names, when = found.names, (frame.number + 1, round(float(frame.time), 6))
        columns = zip(names, found.scores.tolist(), found.boxes.tolist(), strict=True)
        rows: list[list[object]] = [[*when, as_text(name), score, *box] for name, score, box in columns]
        if found.track_ids is None:
            self.counts |= Counter(names)
        else:
            for row, id_ in zip(rows, found.track_ids.tolist(), strict=True):
                row.append("" if id_ == NO_TRACK else id_)
            self.counts.update(names[found.track_ids > self._highest_id])  # a new id is higher than all before
            self._highest_id = int(found.track_ids.max(initial=self._highest_id))
        if rows:
            self._append(csv_text(rows).encode(errors="replace"))

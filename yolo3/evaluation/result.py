"""`Evaluation`: the result of scoring, as data."""

from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.pairing import TrainingImages
from yolo3.errors import require_choice
from yolo3.evaluation.coco_summary import summarise
from yolo3.evaluation.curves import NO_COUNTS, Counts, Curve, class_curves
from yolo3.evaluation.diagnostics import tables
from yolo3.evaluation.diagnostics.calibration import Calibration, calibration
from yolo3.evaluation.diagnostics.error_kinds import ErrorAnalysis, Kind, analyse_errors
from yolo3.evaluation.diagnostics.explain import Verdict, explain
from yolo3.evaluation.diagnostics.similar_classes import Groups
from yolo3.evaluation.diagnostics.slices import Slice, slices
from yolo3.evaluation.diagnostics.suspect_labels import Suspects, suspect_labels
from yolo3.evaluation.matching import MatchTable, Protocol
from yolo3.evaluation.proposals import ProposalRecall, proposal_recall
from yolo3.io.runs import Run
from yolo3.structures.boxes import Doubles, Indices

JSON_VERSION = 1
PROTOCOL_NAMES = {"voc": "VOC all-point", "voc07": "VOC2007 11-point", "coco": "COCO"}
Table = Literal["classes", "matches", "images", "suspect_labels"]


def rows_to_columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {column: [row[column] for row in rows] for column in rows[0]}


@dataclass(frozen=True)
class ClassResult:
    ap: float  # under COCO, the mean over IoU 0.5 to 0.95
    ap_at_iou: float  # at `iou` alone; under VOC, the same as `ap`
    iou: float
    objects: int
    detections: int
    threshold: float
    counts: Counts  # at `threshold`
    log_average_miss_rate: float

    def as_dict(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if name != "counts"} | self.counts.as_dict()


class ErrorKind(NamedTuple):
    at_threshold: int
    at_any_score: int
    gain: float  # in `map_at_iou`, if those at any score were fixed


class Confusion(NamedTuple):
    classes: list[str]  # those that have objects, then "background"
    matrix: Indices  # rows are labels, and columns detections


@dataclass(eq=False, repr=False)
class Evaluation:
    """The result of `evaluate`. Each figure is computed when it is first asked for. A notebook shows it as a table.

    Attributes:
        labels: The data set as it was read.
        dataset: Its images that were scored.
        run: The content of the detections' `run.json`, if they have one.
        warnings: What could make the figures mislead.
    """

    matches: MatchTable
    thresholds: Doubles  # for each class, the score at which its counts are taken
    labels: Dataset
    dataset: Dataset
    run: Run | None = None
    detections_path: Path | None = None
    images_without_detections: int = 0
    training_images: TrainingImages | None = None  # None unless the model remembers what it was trained on
    warnings: list[str] = field(default_factory=list)
    similar: Groups | None = None

    @property
    def protocol(self) -> Protocol:
        return self.matches.protocol

    @property
    def image_count(self) -> int:
        return len(self.matches.truth.images)

    @cached_property
    def curves(self) -> dict[int, Curve]:
        return class_curves(self.matches)

    @cached_property
    def _coco_summary(self) -> tuple[list[float], Doubles]:
        return summarise(self.matches)

    @property
    def coco(self) -> list[float] | None:
        """pycocotools' twelve figures in its order, under that protocol."""
        return self._coco_summary[0] if self.protocol == "coco" else None

    @property
    def map(self) -> float:
        """The mean AP of the classes that have objects. Under COCO it is AP@[.5:.95]."""
        return self.coco[0] if self.coco else self.map_at_iou

    @cached_property
    def map_at_iou(self) -> float:
        return float(np.mean([curve.average_precision(self.protocol) for curve in self.curves.values()]))

    @cached_property
    def classes(self) -> dict[str, ClassResult]:
        """By name, for the classes that have objects: `ap`, `objects`, `detections`, `counts` and more."""
        table, results = self.matches, {}
        for class_id, curve in self.curves.items():
            ap, counts = curve.average_precision(self.protocol), curve.counts_at(self.thresholds[class_id])
            results[table.truth.class_names[class_id]] = ClassResult(
                ap=float(self._coco_summary[1][class_id]) if self.coco else ap,
                ap_at_iou=ap,
                iou=float(table.class_ious[class_id]),
                objects=curve.objects,
                detections=int(table.class_starts[class_id + 1] - table.class_starts[class_id]),
                threshold=float(self.thresholds[class_id]),
                counts=Counts(int(counts.tp), int(counts.fp), int(counts.fn)),
                log_average_miss_rate=curve.log_average_miss_rate(self.image_count),
            )
        return results

    @property
    def counts(self) -> Counts:
        """`tp`, `fp`, `fn`, `precision`, `recall` and `f1` over all of `classes`."""
        return sum((result.counts for result in self.classes.values()), NO_COUNTS)

    @property
    def classes_without_objects(self) -> dict[str, int]:
        """Each with its number of detections. They are left out of every mean and total."""
        table = self.matches
        is_filtered = self.run and self.run.settings.only
        columns = zip(table.truth.class_names, table.objects, np.diff(table.class_starts).tolist(), strict=True)
        return {
            name: detections for name, objects, detections in columns if not objects and (detections or not is_filtered)
        }

    @cached_property
    def proposals(self) -> ProposalRecall:
        """The recall when classes are ignored."""
        return proposal_recall(self.matches)

    @cached_property
    def explanation(self) -> list[Verdict]:
        """The mAP that other tools would give, each with the rules that change it."""
        return explain(self.matches)

    @cached_property
    def analysis(self) -> ErrorAnalysis:
        return analyse_errors(self.matches, self.thresholds, self.similar)

    @cached_property
    def _analysis_at_threshold(self) -> ErrorAnalysis:
        return vars(self).get("analysis") or analyse_errors(
            self.matches, self.thresholds, self.similar, only_shown=True
        )

    @cached_property
    def errors(self) -> dict[str, ErrorKind]:
        """For each kind, such as "background": its counts `at_threshold` and `at_any_score`, and its `gain` in mAP."""
        counts, totals, gains = self.analysis.counts(), self.analysis.counts(at_any_score=True), self.analysis.gains()
        return {kind.label: ErrorKind(counts[kind], totals[kind], gains.get(kind, 0.0)) for kind in Kind}

    @cached_property
    def confusion(self) -> Confusion:
        """The `classes`, with "background" last, and their `matrix`. Rows are labels, and columns are detections."""
        return Confusion([*self.classes, "background"], self._analysis_at_threshold.confusion())

    @cached_property
    def slices(self) -> dict[str, dict[str, Slice]]:
        """By "size", "folder", "truncated" and "occluded": each part's `map`, `objects`, `recall` and `classes`."""
        return slices(self.matches, self.thresholds)

    @cached_property
    def calibration(self) -> Calibration | None:
        """The calibration `error`, its `error_at_threshold`, and the `bins` of the reliability diagram."""
        return calibration(self.analysis)

    @cached_property
    def suspects(self) -> Suspects:
        return suspect_labels(self.matches)

    @property
    def threshold(self) -> float | None:
        """The score at which the counts are taken, or None if the classes have their own."""
        return self._shared(self.thresholds)

    @property
    def iou(self) -> float | None:
        """The IoU that a TP needs, or None if the classes have their own."""
        return self._shared(self.matches.class_ious)

    def _shared(self, by_class: Doubles) -> float | None:
        values = set(by_class[self.matches.objects > 0].tolist())
        return values.pop() if len(values) == 1 else None

    @property
    def threshold_in_words(self) -> str:
        return "each class's threshold" if self.threshold is None else f"a score of {self.threshold:g}"

    @property
    def iou_in_words(self) -> str:
        return "each class's IoU" if self.iou is None else f"IoU {self.iou:g}"

    @property
    def map_at_iou_in_words(self) -> str:
        return "mAP" if self.protocol != "coco" else "AP50" if self.iou == 0.5 else f"AP at {self.iou_in_words}"

    @property
    def measure(self) -> str:
        """What `map` is, in words."""
        return f"{PROTOCOL_NAMES[self.protocol]}, {'IoU 0.50:0.95' if self.protocol == 'coco' else self.iou_in_words}"

    @property
    def is_training_score(self) -> bool:
        return bool(self.training_images and self.training_images.scored)

    @property
    def caption(self) -> str:
        """`measure`, and whether the images are new to the model, where that is known."""
        if self.training_images is None:
            return self.measure
        return f"{self.measure}; {'training score' if self.is_training_score else 'held-out images'}"

    def as_dict(
        self, with_proposals: bool = False, with_explanation: bool = False, with_analysis: bool = False
    ) -> dict[str, Any]:
        """The content of the JSON file."""
        analysis = self._analysis_as_dict() if with_analysis else {}
        content = {
            "format": "yolo3 evaluation",
            "version": JSON_VERSION,
            "protocol": self.protocol,
            "map": self.map,
            **({"coco": self.coco, "max_detections": self.matches.max_detections} if self.coco else {}),
            "map_at_iou": self.map_at_iou,
            "iou": self.iou,
            "threshold": self.threshold,
            **self.counts.as_dict(),
            **({"proposals": self.proposals._asdict()} if with_proposals else {}),
            "model": self.run.detector.model if self.run else None,
            "labels": str(self.dataset),
            "training_images": self.training_images
            and {name: len(images) for name, images in self.training_images._asdict().items()},
            "images": self.image_count,
            "images_without_detections": self.images_without_detections,
            "classes": {name: result.as_dict() for name, result in self.classes.items()},
            "classes_without_objects": self.classes_without_objects,
            "errors": {kind.label: count for kind, count in self._analysis_at_threshold.counts().items()},
            "confusion": {"classes": self.confusion.classes, "matrix": self.confusion.matrix.tolist()},
            **analysis,
            "warnings": self.warnings,
        }
        if with_explanation:
            content["explain"] = {each.tool: {"map": each.map, "steps": dict(each.steps)} for each in self.explanation}
        return content

    def _analysis_as_dict(self) -> dict[str, Any]:
        return {
            "errors_at_any_score": {name: kind.at_any_score for name, kind in self.errors.items()},
            "gains": {name: kind.gain for name, kind in self.errors.items()},
            "slices": {by: {name: part._asdict() for name, part in parts.items()} for by, parts in self.slices.items()},
            "calibration": self.calibration and self.calibration.as_dict(),
        }

    def to_columns(self, table: Table = "classes") -> dict[str, Any]:
        """A table of the report, as `pandas.DataFrame` takes it: "classes", "matches", "images" or "suspect_labels"."""
        require_choice("table", table, Table)
        match table:
            case "matches":
                return tables.match_columns(self.analysis)
            case "images":
                return tables.image_columns(self._analysis_at_threshold)
            case "suspect_labels":
                return tables.suspect_columns(self.suspects, self.matches)
        return rows_to_columns([{"class": name, **result.as_dict()} for name, result in self.classes.items()])

    def _repr_html_(self) -> str:
        def row(tag: str, *cells: object) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

        def figures(ap: float, counts: Counts) -> list[object]:
            shares = f"{100 * counts.precision:.1f}" if counts.tp + counts.fp else "–", f"{100 * counts.recall:.1f}"
            return [counts.tp + counts.fn, f"{100 * ap:.2f}", counts.tp, counts.fp, counts.fn, *shares]

        caption = f"mAP {self.map:.2%} ({self.caption}); counts at {self.threshold_in_words}"
        header = row("th", "Class", "Objects", "AP", "TP", "FP", "FN", "Precision", "Recall")
        body = "".join(row("td", name, *figures(each.ap, each.counts)) for name, each in self.classes.items())
        total = row("th", "all", *figures(self.map, self.counts))
        warnings = "".join(f"<p>Warning: {escape(warning)}</p>" for warning in self.warnings)
        return f"<table><caption>{escape(caption)}</caption><thead>{header}</thead>{body}{total}</table>{warnings}"

    def __repr__(self) -> str:
        return f"Evaluation(map={self.map:.4f}, {self.caption}, {len(self.curves)} classes, {self.image_count} images)"

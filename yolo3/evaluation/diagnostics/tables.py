"""The analysis as columns: a row for each match, each image and each suspect label. An empty cell is None or NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yolo3.evaluation.diagnostics.error_kinds import ErrorAnalysis, Kind
from yolo3.evaluation.diagnostics.suspect_labels import MISTAKES, Suspects
from yolo3.evaluation.matching import WORKING_BIT, MatchTable, Outcome
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles, Grouped, Indices, overlapping_pairs, paired_ious
from yolo3.structures.detections import CORNER_NAMES

Columns = dict[str, Any]

_OUTCOMES = ("TP", "FP", "FN", "below threshold", "ignored", "not scored")
_TP, _FP, _FN, _BELOW, _IGNORED, _NOT_SCORED = range(len(_OUTCOMES))
_KINDS = [kind.label for kind in Kind]


def match_columns(errors: ErrorAnalysis) -> Columns:
    """Each detection with its object, and each missed object with its nearest detection. By image, then by score."""
    truth, found = errors.table.truth, errors.table.detections
    parts = _detection_rows(errors), _missed_rows(errors)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.lexsort((-columns["score"], columns["image"]))
    columns = {name: column[order] for name, column in columns.items()}
    names = {"image": found.images, "outcome": _OUTCOMES, "kind": _KINDS, "kind_at_any_score": _KINDS}
    names |= {"class": truth.class_names, "partner": truth.class_names}
    return {name: _named(column, names[name]) if name in names else column for name, column in columns.items()}


def _detection_rows(errors: ErrorAnalysis) -> Columns:
    table, found = errors.table, errors.table.detections
    outcomes, kinds, partners = (np.full(len(found), value) for value in (_NOT_SCORED, -1, -1))
    outcomes[table.order[(table.outcomes == Outcome.IGNORED) & (table.objects > 0)[table.class_ids]]] = _IGNORED
    outcomes[errors.rows] = np.where(errors.shown, np.where(errors.kinds == Kind.CORRECT, _TP, _FP), _BELOW)
    kinds[errors.rows] = errors.kinds
    partners[errors.rows[errors.causes.second]] = errors.causes.first
    matched = table.matched_bits & WORKING_BIT > 0
    partners[table.order[table.contenders[matched]]] = table.partners[matched]
    counted_kinds = np.where(outcomes == _BELOW, -1, kinds)
    return _rows(found, np.arange(len(found)), outcomes, counted_kinds, kinds, table.truth, partners)


def _missed_rows(errors: ErrorAnalysis) -> Columns:
    """The partner is the TP below the threshold if there is one, or else the shown detection that overlaps most."""
    table, truth, found = errors.table, errors.table.truth, errors.table.detections
    missed, shown = np.flatnonzero(errors.missed), errors.rows[errors.shown]
    objects, detections = (
        Grouped(truth.boxes[missed], truth.image_ids[missed]),
        Grouped(found.boxes[shown], found.image_ids[shown]),
    )
    pairs = overlapping_pairs(objects, detections, 0.1)
    pairs = pairs.where(np.lexsort((-pairs.iou, pairs.first)))
    pairs = pairs.where(np.diff(pairs.first, prepend=-1) > 0)
    partners = np.full(len(truth), -1)
    partners[missed[pairs.first]] = shown[pairs.second]
    is_tp = table.true_bits & WORKING_BIT > 0
    partners[table.partners[is_tp]] = table.order[table.contenders[is_tp]]
    outcomes, kinds = np.full(len(missed), _FN), np.full(len(missed), Kind.MISSED)
    return _rows(
        truth, missed, outcomes, kinds, np.where(errors.never_found[missed], kinds, -1), found, partners[missed]
    )


def _rows(
    own: BoxTable,
    rows: Indices,
    outcomes: Indices,
    kinds: Indices,
    any_kinds: Indices,
    other: BoxTable,
    partners: Indices,
) -> Columns:
    return {
        "image": own.image_ids[rows],
        "class": own.class_ids[rows],
        "score": _scores(own, rows),
        "outcome": outcomes,
        "kind": kinds,
        "kind_at_any_score": any_kinds,
        **_corners(own, rows),
        "iou": paired_ious(own.boxes[rows], _boxes(other, partners)),
        "partner": np.append(other.class_ids, -1)[partners],
        "partner_score": _scores(other, partners),
        **_corners(other, partners, "partner_"),
    }


def image_columns(errors: ErrorAnalysis) -> Columns:
    truth, image_ids = errors.table.truth, errors.table.detections.image_ids[errors.rows]
    is_tp = errors.kinds == Kind.CORRECT
    images = {
        "tp": image_ids[errors.shown & is_tp],
        "fp": image_ids[errors.shown & ~is_tp],
        "fn": truth.image_ids[errors.missed],
    }
    counts = {name: np.bincount(ids, minlength=len(truth.images)) for name, ids in images.items()}
    return {"image": list(truth.images), **counts}


def suspect_columns(suspects: Suspects, table: MatchTable) -> Columns:
    truth, found = table.truth, table.detections
    return {
        "image": _named(found.image_ids[suspects.detections], found.images),
        "mistake": _named(suspects.mistakes, MISTAKES),
        "suspicion": suspects.suspicions,
        "class": _named(np.append(truth.class_ids, -1)[suspects.objects], truth.class_names),
        **_corners(truth, suspects.objects),
        "suggested_class": _named(found.class_ids[suspects.detections], found.class_names),
        **_corners(found, suspects.detections, "suggested_"),
        "score": _scores(found, suspects.detections),
        "iou": paired_ious(found.boxes[suspects.detections], _boxes(truth, suspects.objects)),
    }


# In these, -1 stands for no row.
def _named(positions: Indices, names: Sequence[str]) -> list[str | None]:
    return np.array([*names, None], object)[positions].tolist()


def _scores(table: BoxTable, rows: Indices) -> Doubles:
    return np.full(len(rows), np.nan) if table.scores is None else np.append(table.scores, np.nan)[rows]


def _boxes(table: BoxTable, rows: Indices) -> Doubles:
    return np.vstack([table.boxes, np.full(4, np.nan)])[rows]


def _corners(table: BoxTable, rows: Indices, prefix: str = "") -> Columns:
    return {prefix + name: column for name, column in zip(CORNER_NAMES, _boxes(table, rows).T, strict=True)}

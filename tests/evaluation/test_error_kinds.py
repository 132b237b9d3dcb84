from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import random_scene, table

from yolo3 import evaluate
from yolo3.evaluation.diagnostics.error_kinds import Kind
from yolo3.evaluation.diagnostics.similar_classes import similarity


def at(x, height=10):
    return [x, 0, x + 10, height]


TRUTH = table(
    [("x", "cat", at(0)), ("x", "cat", at(20)), ("x", "dog", at(40)), ("x", "car", at(60)), ("x", "car", at(80))]
)
FOUND = table(
    [
        ("x", "cat", 0.99, at(200)),  # background
        ("x", "cat", 0.9, at(0)),  # correct
        ("x", "cat", 0.8, at(0)),  # duplicate
        ("x", "cat", 0.7, at(20, 3)),  # localisation
        ("x", "cat", 0.6, at(40)),  # on the dog: similar
        ("x", "cat", 0.5, at(60)),  # on a car: other
        ("x", "car", 0.1, at(80)),  # correct, but under the threshold
    ]
)


def test_one_error_of_each_kind():
    errors = evaluate(TRUTH, FOUND).analysis
    assert errors.counts() == dict.fromkeys(Kind, 1) | {Kind.MISSED: 4}
    assert errors.counts(at_any_score=True) == dict.fromkeys(Kind, 1) | {Kind.CORRECT: 2, Kind.MISSED: 3}
    # AP is 1/2 for car, 1/4 for cat and 0 for dog. Each value is what the three gain together.
    assert {kind: 3 * gain for kind, gain in errors.gains().items()} == pytest.approx(
        {
            Kind.DUPLICATE: 0,  # it comes after the last hit
            Kind.LOCALISATION: 1 / 4,  # cat gets a second hit at precision 2/4
            Kind.SIMILAR_CLASS: 1,  # the dog is found
            Kind.OTHER_CLASS: 1 / 2,  # the second car is found
            Kind.BACKGROUND: 1 / 4,  # cat's hit moves to precision 1
            Kind.MISSED: 1 / 2 + (5 / 6 - 1 / 4) + 1,
        }
    )


def test_the_confusion_matrix_by_hand():
    assert evaluate(TRUTH, FOUND).confusion.matrix.tolist() == [
        [0, 1, 0, 1],  # car: one taken for a cat, one missed
        [0, 1, 0, 1],  # cat
        [0, 1, 0, 0],  # dog
        [0, 3, 0, 0],  # background: the stray, the duplicate and the misplaced cat
    ]


def test_groups_from_a_file_or_from_supercategories():
    Path("groups.txt").write_text("\ufeffCat, car\r\n\r\n")
    kinds = evaluate(TRUTH, FOUND, similar="groups.txt").analysis.kinds
    assert kinds[-2:].tolist() == [Kind.OTHER_CLASS, Kind.SIMILAR_CLASS]
    assert similarity(replace(TRUTH, supercategories=["a", "b", "a"]))[0].tolist() == [True, False, True]


@pytest.mark.parametrize("protocol", ["voc", "voc07", "coco"])
@pytest.mark.parametrize("seed", range(5))
def test_every_view_reconciles(seed, protocol):
    result = evaluate(*random_scene(seed), protocol=protocol, score=0.35, class_iou={"b": 0.7})
    matrix, errors = result.confusion.matrix, result.analysis
    kinds = errors.counts()
    assert np.array_equal(matrix, errors.confusion())  # from the shown detections alone, and from all
    assert matrix[:-1, :-1].sum() - matrix.trace() <= kinds[Kind.SIMILAR_CLASS] + kinds[Kind.OTHER_CLASS]
    tp, fp, fn = np.array([(each.counts.tp, each.counts.fp, each.counts.fn) for each in result.classes.values()]).T
    assert matrix.min() >= 0 and np.array_equal(matrix.diagonal()[:-1], tp)
    assert np.array_equal(matrix.sum(axis=0)[:-1], tp + fp) and np.array_equal(matrix.sum(axis=1)[:-1], tp + fn)
    assert (kinds.pop(Kind.CORRECT), kinds.pop(Kind.MISSED), sum(kinds.values())) == (tp.sum(), fn.sum(), fp.sum())
    without = np.delete(np.arange(len(result.matches.detections)), errors.rows[errors.kinds == Kind.BACKGROUND])
    fixed = evaluate(result.matches.truth, result.matches.detections[without], protocol=protocol, class_iou={"b": 0.7})
    assert errors.gains()[Kind.BACKGROUND] == pytest.approx(fixed.map_at_iou - result.map_at_iou)

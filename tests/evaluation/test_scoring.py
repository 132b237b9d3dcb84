"""What goes wrong in other tools, each with its right value."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import random_scene, table, voc_xml, write_files

from yolo3 import Yolo3Error, evaluate
from yolo3.datasets.formats.coco import CATEGORY_IDS
from yolo3.evaluation.diagnostics.explain import explain
from yolo3.io.class_lists import standard_classes
from yolo3.structures.boxes import corners_to_centred, corners_to_xywh

BOX, FAR = [0, 0, 10, 10], [50, 50, 60, 60]


def warned(result, text):
    return any(text in warning for warning in result.warnings)


def write_coco(objects, found, names=("dog",), ids=(1,), first_id=1):
    """Objects are (category, bbox), and detections (category, bbox, score), all in one image."""
    annotations = [
        {"id": first_id + n, "image_id": 1, "category_id": id_, "bbox": bbox} for n, (id_, bbox) in enumerate(objects)
    ]
    categories = [{"id": id_, "name": name} for id_, name in zip(ids, names, strict=True)]
    results = [{"image_id": 1, "category_id": id_, "bbox": bbox, "score": score} for id_, bbox, score in found]
    labels = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": annotations, "categories": categories}
    write_files(Path(), {"gt.json": json.dumps(labels), "dt.json": json.dumps(results)})
    return "gt.json", "dt.json"


def test_a_missing_file_counts_as_missed():
    dog = voc_xml(("dog", 1, 1, 9, 9))
    write_files(Path(), {"gt/a.xml": dog, "gt/b.xml": dog, "dt/a.txt": "\ufeffdog 0.9 1 1 9 9", "other/c.txt": ""})
    result = evaluate("gt", "dt")
    assert (result.map, result.images_without_detections) == (0.5, 1)
    assert warned(result, "No detection file for 1 of 2 images")
    with pytest.raises(Yolo3Error, match="no image of the detections"):
        evaluate("gt", "other")


@pytest.mark.parametrize("protocol", ["voc", "voc07", "coco"])
def test_no_detections_is_ap_zero(protocol):
    Path("empty").mkdir()
    labels, results = write_coco([(1, BOX)], [])
    for nothing in (results, "empty", {}):
        result = evaluate(labels, nothing, protocol=protocol)
        assert result.map == 0 and result.classes["dog"].log_average_miss_rate == 1 and result.proposals == (0, 0, 0)
        assert [verdict.map for verdict in explain(result.matches)] == [0] * 4


def test_a_top_hit_on_a_difficult_object_is_neither_true_nor_false():
    truth = table([("x", "dog", BOX), ("x", "dog", FAR)], difficult=[True, False])
    result = evaluate(truth, table([("x", "dog", 0.9, BOX), ("x", "dog", 0.8, BOX), ("x", "dog", 0.7, FAR)]))
    assert (result.map, result.counts.as_dict()["fp"]) == (1, 0)


def test_only_classes_without_objects_leave_the_mean():
    truth = table([("x", "sofa", BOX), ("x", "yeti", FAR)])
    result = evaluate(truth, table([("x", "couch", 0.9, BOX), ("x", "kite", 0.9, FAR)]))
    assert {name: each.ap for name, each in result.classes.items()} == {"sofa": 1, "yeti": 0}
    assert (result.map, result.classes_without_objects) == (0.5, {"kite": 1})
    assert warned(result, "yeti")
    assert evaluate(truth, table([("x", "couch", 0.9, BOX)]), ignore=["yeti"]).map == 1


def test_classes_that_differ_in_case_stay_apart():
    result = evaluate(table([("x", "A", BOX), ("x", "a", FAR)]), table([("x", "a", 0.9, BOX), ("x", "a", 0.5, FAR)]))
    assert {name: each.ap for name, each in result.classes.items()} == {"A": 0, "a": 0.5}


def test_the_miss_rate_is_against_false_positives_per_image():
    images = [str(n) for n in range(10)]
    truth = table([(image, "dog", BOX) for image in images[:4]], images)
    found = table([("0", "dog", 0.9, BOX), ("9", "dog", 0.8, BOX), ("1", "dog", 0.7, BOX)], images)
    # One false positive in ten images is allowed from the fifth of the nine points on.
    assert evaluate(truth, found).classes["dog"].log_average_miss_rate == pytest.approx((0.75**4 * 0.5**5) ** (1 / 9))


def test_annotation_id_zero_can_be_hit():
    result = evaluate(*write_coco([(1, BOX)], [(1, BOX, 0.01)], first_id=0))
    assert result.map == pytest.approx(1) and warned(result, "id 0")


def test_the_coco_cap_can_be_raised():
    boxes = [[20 * n, 0, 10, 10] for n in range(200)]
    files = write_coco([(1, box) for box in boxes], [(1, box, 0.01) for box in boxes])
    capped, raised = evaluate(*files), evaluate(*files, max_detections=1000)
    assert capped.map == pytest.approx(51 / 101) and warned(capped, "cut 100 detections")
    assert raised.map == pytest.approx(1) and not raised.warnings


def test_no_credit_for_recall_never_reached():
    truth = table([(str(n), "dog", BOX) for n in range(10)])
    found = table([(str(n), "dog", 0.7, BOX) for n in range(3)])
    scores = [evaluate(truth, found, protocol=protocol).map for protocol in ("voc", "voc07", "coco")]
    assert scores == pytest.approx([0.3, 4 / 11, 31 / 101])  # a recall of exactly 3/10 reaches the level 0.3
    assert warned(evaluate(truth, found), "display threshold")


def test_recall_is_given_at_the_threshold_that_is_printed():
    truth, found = table([("x", "dog", BOX)]), table([("x", "dog", 0.2, BOX)])
    assert [
        (each.map, each.threshold, each.counts.recall)
        for each in (evaluate(truth, found), evaluate(truth, found, score=0.2))
    ] == [
        (1, 0.3, 0),
        (1, 0.2, 1),
    ]


def test_class_blind_recall():
    truth = table([("x", "dog", BOX), ("x", "dog", FAR), ("y", "dog", BOX), ("y", "dog", FAR)])
    found = [
        ("x", "cat", 0.9, BOX),
        ("x", "cow", 0.8, BOX),
        ("x", "cat", 0.7, [50, 50, 60, 55]),
        ("y", "cat", 0.1, [0, 0, 10, 1]),
    ]
    assert evaluate(truth, table(found)).proposals == pytest.approx((3 / 2, (1 + 0.5 + 0.1 + 0) / 4, 1 / 4))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (corners_to_xywh, "left, top, width, height"),
        (corners_to_centred, "centre x"),
        (lambda boxes: boxes[:, [1, 0, 3, 2]], "axes are swapped"),
        (lambda boxes: boxes / [640, 480, 640, 480], "normalised"),
    ],
)
def test_a_mistake_in_the_boxes_is_named(spoil, cause):
    corners = np.random.default_rng(0).uniform(50, 400, (30, 2))
    boxes = np.hstack([corners, corners + 40])
    truth = table([("x", "dog", box) for box in boxes], image_sizes=np.array([[640, 480]]))
    result = evaluate(truth, table([("x", "dog", 0.01, box) for box in spoil(boxes)]))
    assert cause in result.warnings[-1] and "100.0%" in result.warnings[-1]


@pytest.mark.parametrize(
    ("written", "cause"),
    [(range(80), "80 classes from 0"), (range(1, 81), "80 classes from 1"), (np.add(CATEGORY_IDS, 1), "off by one")],
)
def test_a_mistake_in_the_ids_is_named(written, cause):
    boxes = [[20 * n, 0, 10, 10] for n in range(80)]
    found = [(int(id_), box, 0.01) for id_, box in zip(written, boxes, strict=True)]
    result = evaluate(*write_coco(zip(CATEGORY_IDS, boxes, strict=True), found, standard_classes("coco"), CATEGORY_IDS))
    assert cause in result.warnings[-1] and "100.0%" in result.warnings[-1]


def test_a_poor_model_gets_no_excuse():
    assert not warned(evaluate(table([("x", "dog", BOX)]), table([("x", "dog", 0.01, [30, 70, 90, 99])])), "near zero")


@pytest.mark.parametrize("seed", range(3))
def test_the_explanation_adds_up(seed):
    truth, found = random_scene(seed)
    voc, voc07, _, coco = verdicts = explain(evaluate(truth, found).matches)
    expected = [evaluate(truth, found, protocol=protocol).map_at_iou for protocol in ("voc", "voc07", "coco")]
    assert [voc.map, voc07.map, coco.map] == pytest.approx(expected)
    assert all(voc.map + sum(step.change for step in each.steps) == pytest.approx(each.map) for each in verdicts)


def test_darknets_rules_by_hand():
    # A top hit on a difficult object halves the precision. An IoU of 6/11 is 5/10 without the extra pixel.
    truth = table([("x", "dog", FAR), ("x", "dog", BOX), ("y", "dog", [0, 0, 11, 11])], classes=["dog", "cat"])
    found = table([("x", "dog", 0.9, FAR), ("x", "dog", 0.8, BOX), ("y", "dog", 0.7, [0, 0, 11, 6])])
    darknet = explain(evaluate(replace(truth, difficult=[True, False, False]), found).matches)[2]
    assert np.cumsum([1, *(step.change for step in darknet.steps)]) == pytest.approx([1, 2 / 3, 2 / 3, 1 / 4, 1 / 8])

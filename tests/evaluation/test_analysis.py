"""The CSV files, slices, calibration and suspect labels."""

import csv
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import iou, random_scene, table, voc_xml, write_files

from yolo3 import evaluate

CORNERS = ("left", "top", "right", "bottom")


def rows_of(name):
    with Path("report", name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("protocol", ["voc", "coco"])
@pytest.mark.parametrize("seed", range(3))
def test_the_csv_files_add_up_to_the_json(seed, protocol):
    truth, found = random_scene(seed, images=30, classes=("a", 'b,"\nb', "猫", "unlabelled"))
    options = {"protocol": protocol, "max_detections": 2, "json": "score.json", "no_plot": True}
    evaluate(truth[truth.class_ids < 3], found, output="report", **options)
    score, matches, images = json.loads(Path("score.json").read_text()), rows_of("matches.csv"), rows_of("images.csv")
    outcomes = Counter((row["class"], row["outcome"]) for row in matches)
    for count in ("tp", "fp", "fn"):
        assert all(outcomes[name, count.upper()] == figures[count] for name, figures in score["classes"].items())
        by_image = Counter(row["image"] for row in matches if row["outcome"] == count.upper())
        assert [int(row[count]) for row in images] == [by_image[name] for name in truth.images]
        assert by_image.total() == score[count]
    assert len(matches) == len(found) + score["fn"]
    for column, key in (("kind", "errors"), ("kind_at_any_score", "errors_at_any_score")):
        assert Counter(row[column] for row in matches if row[column]) == Counter(score[key])
    for row in (row for row in matches if row["partner"]):
        boxes = ([float(row[prefix + corner]) for corner in CORNERS] for prefix in ("", "partner_"))
        assert float(row["iou"]) == pytest.approx(iou(*boxes), abs=1e-6)
        assert row["outcome"] != "TP" or (float(row["iou"]) >= 0.5 and row["partner"] == row["class"])
    assert all(row["partner"] for row in matches if row["outcome"] in ("TP", "ignored"))
    quick = evaluate(truth[truth.class_ids < 3], found, **options).as_dict()
    assert (quick["errors"], quick["confusion"]) == (score["errors"], score["confusion"])


def test_no_detections_at_all():
    truth, found = random_scene(0)
    result = evaluate(truth, found[found.scores > 1], output="report", no_plot=True)
    assert {row["outcome"] for row in rows_of("matches.csv")} == {"FN"} and not rows_of("suspect_labels.csv")
    assert result.calibration is None


def scaled(seed):
    return [replace(side, boxes=side.boxes * 3.1 - 1) for side in random_scene(seed, images=40)]


def test_sizes_under_coco_are_its_own_figures():
    result = evaluate(*scaled(0), protocol="coco")
    assert [part.map for part in result.slices["size"].values()] == pytest.approx(result.coco[4:6])


def test_sizes_under_voc_by_hand():
    small, other, large = [0, 0, 10, 10], [20, 0, 30, 10], [0, 50, 200, 250]
    truth = table([("x", "a", small), ("x", "a", large)])
    found = table([("x", "a", 0.9, other), ("x", "a", 0.8, large), ("x", "a", 0.7, large), ("x", "a", 0.2, small)])
    assert evaluate(truth, found).slices == {"size": {"small": (0.5, 1, 0, {"a": 0.5}), "large": (1, 1, 1, {"a": 1})}}


@pytest.mark.parametrize("protocol", ["voc", "voc07", "coco"])
def test_a_folder_scores_as_it_does_alone(protocol):
    names = [f"{'day' if image < 15 else 'night'}/{image:02}" for image in range(40)]
    truth, found = (replace(side, images=names) for side in scaled(1))
    night = evaluate(truth, found, protocol=protocol).slices["folder"]["night"]
    alone = evaluate(*(side.keep_images(np.arange(15, 40)) for side in (truth, found)), protocol=protocol)
    assert (night.map, night.recall) == pytest.approx((alone.map, alone.counts.recall))
    assert night.classes == pytest.approx({name: each.ap for name, each in alone.classes.items()})


def test_vocs_flags():
    objects = [("a", 1, 1, 10, 10, "<truncated> 1 </truncated>"), ("a", 21, 1, 30, 10, "<Occluded>True</Occluded>")]
    write_files(
        Path("labels"), {"x.xml": voc_xml(*objects, ("a", 41, 1, 50, 10, "<truncated>Unspecified</truncated>"))}
    )
    slices = evaluate("labels", table([("x", "a", 0.9, [0, 0, 10, 10])])).slices
    assert {name: part[:3] for name, part in slices["truncated"].items()} == {
        "truncated": (1, 1, 1),
        "not truncated": (0, 2, 0),
    }
    assert {name: part[:3] for name, part in slices["occluded"].items()} == {
        "occluded": (0, 1, 0),
        "not occluded": (0.5, 2, 0.5),
    }


def test_calibration_by_hand():
    boxes = [[20 * place, 0, 20 * place + 10, 10] for place in range(6)]
    truth = table([("x", "a", box) for box in boxes[:3]])
    found = table([("x", "a", score, box) for score, box in zip([0.8] * 4 + [0.1] * 2, boxes, strict=True)])
    error, at_threshold, bins = evaluate(truth, found).calibration
    assert bins == [(0.1, 0.2, 2, 0.1, 0), (0.8, 0.9, 4, 0.8, 0.75)]
    assert (error, at_threshold) == pytest.approx(((4 * 0.05 + 2 * 0.1) / 6, 0.05))
    assert evaluate(truth, replace(found, scores=100 * found.scores)).calibration is None


def test_each_kind_of_wrong_label_is_found_once_and_right_labels_are_not():
    def at(place, shift=0):
        return [100 * place + shift, 0, 100 * place + 50 + shift, 50]

    truth = table([("x", "cat", at(0)), ("x", "cat", at(2)), ("x", "dog", at(3, 22)), ("x", "dog", at(4))])
    seen = [("cat", 0.9, at(0)), ("cat", 0.8, at(1)), ("dog", 0.7, at(1)), ("dog", 0.9, at(2)), ("dog", 0.6, at(3))]
    innocent = [("cat", 0.5, at(0, 2)), ("dog", 0.9, at(4)), ("dog", 0.6, at(4, 20)), ("car", 0.99, at(5))]
    columns = evaluate(truth, table([("x", *row) for row in seen + innocent])).to_columns("suspect_labels")
    assert list(zip(columns["mistake"], columns["class"], columns["suggested_class"], strict=True)) == [
        ("wrong class", "cat", "dog"),
        ("missing object", None, "cat"),
        ("bad box", "dog", "dog"),
    ]
    assert columns["left"][2] == 322 and columns["suggested_left"][2] == 300

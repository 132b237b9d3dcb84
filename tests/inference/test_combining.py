import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLES, iou, random_scene, results_in, table, write_files

from yolo3 import Yolo3Error, combine, detect, evaluate, thresholds
from yolo3.datasets.results import read_results

BOX, SHIFTED, FAR = [0, 0, 100, 100], [10, 0, 110, 100], [300, 0, 400, 100]
A = table([("x", "dog", 0.9, BOX), ("x", "dog", 0.4, FAR), ("x", "sofa", 0.5, BOX)])
B = table([("X", "Dog", 0.6, SHIFTED), ("X", "couch", 0.7, FAR), ("X", "cat", 0.8, BOX)])


def rows(run):
    found = read_results(Path(run)).table
    names = [(found.images[i], found.class_names[c]) for i, c in zip(found.image_ids, found.class_ids, strict=True)]
    return sorted((*name, score, *box) for name, score, box in zip(names, found.scores, found.boxes, strict=True))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("wbf", [("dog", 0.2, FAR), ("dog", 0.75, [4, 0, 104, 100]), ("sofa", 0.25, BOX), ("sofa", 0.35, FAR)]),
        ("nms", [("dog", 0.4, FAR), ("dog", 0.9, BOX), ("sofa", 0.5, BOX), ("sofa", 0.7, FAR)]),
        ("rescore", [("dog", 0.2, FAR), ("dog", round((0.9 + 0.6 * 9 / 11) / 2, 6), BOX), ("sofa", 0.25, BOX)]),
    ],
)
def test_by_hand_with_a_class_that_only_one_knows(method, expected):
    expected = [("x", name, score, *box) for name, score, box in [("cat", 0.8, BOX), *expected]]
    assert rows(combine(A, B, output="both", method=method)) == expected


def plain_fusion(sides):
    fused, clusters = [], {}
    votes = [
        (
            side.scores[row],
            number,
            side.images[side.image_ids[row]],
            side.class_names[side.class_ids[row]],
            side.boxes[row],
        )
        for number, side in enumerate(sides)
        for row in range(len(side))
    ]
    for score, number, image, name, box in sorted(votes, key=lambda vote: -vote[0]):
        own = clusters.setdefault((image, name), [])
        own.append([]) if all(iou(each[0][2], box) <= 0.55 for each in own) else None
        (own[-1] if not own[-1] else max(own, key=lambda each: iou(each[0][2], box))).append((score, number, box))
    for (image, name), own in clusters.items():
        for members in own:
            scores, _, boxes = zip(*members, strict=True)
            best = {number: score for score, number, _ in reversed(members)}
            fused.append((image, name, sum(best.values()) / len(sides), *np.average(boxes, axis=0, weights=scores)))
    return sorted(fused)


@pytest.mark.parametrize("seed", range(3))
def test_fusion_equals_a_plain_loop(seed, monkeypatch):
    monkeypatch.setattr("yolo3.inference.combining._BOXES_AT_ONCE", 7)
    random, found = np.random.default_rng(seed), random_scene(seed)[1]
    found = found[found.scores > 0.7]
    sides = [
        replace(found, scores=random.random(len(found)), boxes=found.boxes + random.normal(0, 0.5, found.boxes.shape))
        for _ in range(3)
    ]
    ours, plain = rows(combine(sides, output="all")), plain_fusion(sides)
    assert [row[:2] for row in ours] == [row[:2] for row in plain]
    np.testing.assert_allclose([row[2:] for row in ours], [row[2:] for row in plain], atol=0.006)


@pytest.fixture
def runs(toy):
    shutil.copytree(SAMPLES, "photos")
    Path("names.txt").write_text("person\ncat\ncup")
    options = {"model": toy, "classes": "names.txt", "no_draw": True, "min_score": 0.1, "iou": 0.4}
    for name in ("txt", "coco", "yolo"):
        detect("photos", output=name, format=name, **options)
    detect("photos/coffee.jpg", output="one", **options)


def test_runs_of_any_format_and_coverage_make_a_run(runs, cli):
    said = cli("combine", "txt", "coco", "yolo", "one", "--output", "all").out
    assert "combined by wbf" in said and cli("combine", "txt", "coco", "yolo", "one", "--output", "all").out == said
    # An image that a run was not given does not count as its silence.
    assert [row[:3] for row in rows("all")] == [row[:3] for row in rows("txt")]
    assert evaluate(detections="all").map == pytest.approx(evaluate(detections="txt").map)
    picked = thresholds(detections="all", output="picked.json")
    cut = combine("txt", "coco", "yolo", "one", output="cut", thresholds="picked.json")
    assert len(rows(cut)) == sum(row[2] >= picked.thresholds.default for row in rows("all")) < len(rows("all"))
    shutil.copytree("photos", "copy", ignore=shutil.ignore_patterns("c*"))
    few = detect("copy", model="starter", output="few", no_draw=True)
    assert Path(combine(few, "txt", output="joined").source).name == "photos"
    combine("yolo", "yolo/detections", output="fractions")
    assert evaluate(detections="fractions").map == pytest.approx(evaluate(detections="txt").map)


def test_coco_results_keep_their_ids_and_cover_the_images_that_they_leave_out():
    labels = {
        "images": [{"id": id_, "file_name": f"photo{id_}x.jpg", "width": 50, "height": 50} for id_ in (7, 8)],
        "categories": [{"id": 5, "name": "dog"}, {"id": 2, "name": "cat"}],
        "annotations": [{"id": id_, "image_id": id_, "category_id": 5, "bbox": [0, 0, 9, 9]} for id_ in (7, 8)],
    }
    found = [{"image_id": 7, "category_id": 5, "bbox": [0, 0, 9, 9], "score": 0.8}]
    write_files(
        Path(), {"labels.json": json.dumps(labels), "a.json": json.dumps(found), "b/photo7x.txt": "dog 0.6 1 1 9 9"}
    )
    expected = evaluate("labels.json", "a.json").map
    assert evaluate("labels.json", combine("a.json", "a.json", output="ids")).map == expected < 0.6
    with pytest.raises(Yolo3Error, match="ground_truth"):
        combine("a.json", "b", output="mixed")
    assert rows(combine("a.json", "b", output="mixed", ground_truth="labels.json")) == [
        ("photo7x", "dog", 0.7, 0, 0, 9, 9)
    ]
    assert evaluate("labels.json", "mixed").map == expected
    write_files(Path(), {"empty.json": "[]", "names.txt": "a\nb\nc\nd\ndog", "c/photo8x.txt": "dog 0.6 1 1 9 9"})
    for sides, options in (
        (["empty.json", "a.json"], {}),
        (["a.json", "a.json"], {"classes": "names.txt"}),
        (["ids", "b"], {"ground_truth": "labels.json"}),
    ):
        assert evaluate("labels.json", combine(sides, output="more", **options)).map == expected
    assert evaluate("labels.json", combine("b", "c", output="apart", ground_truth="labels.json")).map == 1

    named = found[0] | {"image_id": "photo7x", "file_name": "photo7x.jpg"}
    Path("u.json").write_text(json.dumps([named | {"category_id": number} for number in (0, 1)]))
    assert (
        evaluate("labels.json", combine("u.json", "u.json", output="u")).map
        == evaluate("labels.json", "u.json").map
        > 0
    )
    with pytest.raises(Yolo3Error, match="differently"):
        combine("u.json", "a.json", output="u")


def test_yolo_txt_keeps_its_class_numbers():
    write_files(
        Path(), {"a/x.txt": "2 0.5 0.5 0.2 0.2 0.9", "b/x.txt": "0 0.5 0.5 0.2 0.2 0.8", "names.txt": "p\nq\nr"}
    )
    for options in ({}, {"classes": "names.txt"}):
        combine("a", "b", output="both", **options)
        assert [line[0] for line in Path("both/detections/x.txt").read_text().splitlines()] == ["2", "0"]
    shutil.copytree("a", "theirs/detections")
    with pytest.raises(Yolo3Error, match="would be lost"):
        combine("theirs/detections", "b", output="theirs", force=True)


def test_another_tools_fractions_need_their_class_list(runs):
    shutil.copytree("yolo/detections", "other/labels")
    with pytest.raises(Yolo3Error, match="class numbers"):
        combine("txt", "other/labels", output="both")
    both = combine("txt", "other/labels", output="both", classes="names.txt")
    assert [row[:3] for row in rows(both)] == [row[:3] for row in rows("txt")]


def test_refusals(runs):
    before = results_in("txt")
    for sides, output, message in (
        (["txt"], "out", "at least two"),
        (["txt", "one"], "txt", "would be lost"),
        ([A, replace(B, scores=100 * B.scores)], "out", "between 0 and 1"),
        ([A, replace(B, images=["y"])], "out", "none of its images"),
        ([replace(A, images=["../x"])] * 2, "out", "lead out"),
    ):
        with pytest.raises(Yolo3Error, match=message):
            combine(sides, output=output)
    assert results_in("txt") == before and not Path("out").exists()


def test_empty_sides():
    assert rows(combine(A[A.scores > 1], A[A.scores > 1], output="none")) == []
    assert [row[2] for row in rows(combine(A, A[A.scores > 1], output="half"))] == [0.2, 0.45, 0.25]

"""Class numbers across splits, the Ultralytics tree, and labels from detections."""

import json
from pathlib import Path

import pytest
import yaml
from support import box_rows, voc_xml, write_files, write_images

from yolo3 import Yolo3Error, evaluate, load_dataset

BOX = [10, 20, 50, 60]


def objects(*names):
    return voc_xml(*((name, 11, 21, 50, 60) for name in names))


@pytest.fixture
def two_splits():
    write_files(Path("xml"), {"train/a.xml": objects("cat", "dog"), "val/b.xml": objects("dog", "emu")})
    write_images("images/train/a.jpg", "images/val/b.jpg")


def numbers(path):
    return [int(line.split()[0]) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("order", [("train", "val"), ("val", "train")])
def test_splits_that_are_converted_apart_share_one_numbering(cli, two_splits, order):
    for split in order:
        cli("labels", "convert", f"xml/{split}", f"labels/{split}", "--to", "yolo")
        cli("labels", "convert", f"xml/{split}", f"{split}.json", "--to", "coco")
    assert (numbers("labels/train/a.txt"), numbers("labels/val/b.txt")) == ([0, 1], [1, 2])
    assert len({json.dumps(json.loads(Path(f"{split}.json").read_text())["categories"]) for split in order}) == 1


@pytest.mark.parametrize("outputs", [("out/train", "out/val"), ("out", "out")])
def test_a_later_conversion_follows_the_earlier_class_list(cli, outputs):
    write_files(Path(), {"monday/a.xml": objects("dog", "emu"), "friday/b.xml": objects("cat", "emu")})
    for source, output in zip(("monday", "friday"), outputs, strict=True):
        cli("labels", "convert", source, output, "--to", "yolo")
    assert numbers(f"{outputs[1]}/b.txt") == [2, 1] and load_dataset("out").class_names == ["dog", "emu", "cat"]


def test_splits_that_are_numbered_differently_are_read_right_and_reported(cli):
    box = " .3 .5 .4 .5"
    lists = {"train/classes.txt": "cat\ndog", "val/classes.txt": "dog"}
    write_files(Path("set/labels"), {"train/a.txt": f"1{box}", "val/b.txt": f"0{box}", **lists})
    write_images("set/images/train/a.jpg", "set/images/val/b.jpg")
    assert [row[1] for row in box_rows(load_dataset("set").table)] == ["dog", "dog"]
    for sources in (["set"], ["set/labels/val"], ["set/labels/train", "set/labels/val"]):
        assert "class lists differ" in cli("labels", "check", *sources, status=1).out

    write_files(
        Path(), {"dt/b.txt": f"1{box} .9", "set/data.yaml": "train: images/train\nval: images/val\nnames: [cat, dog]"}
    )
    with pytest.raises(Yolo3Error, match="give the model's as `classes`"):
        evaluate("set/labels/val", "dt")
    with pytest.raises(Yolo3Error, match=r"data\.yaml and set/labels/val/classes\.txt number the classes differently"):
        evaluate("set/data.yaml", "dt")


def test_a_list_that_we_wrote_is_trusted_over_another(cli):
    write_files(Path(), {"x/b.xml": objects("dog"), "dt/b.txt": "1 .3 .5 .4 .5 .9", "model.names": "cat\ndog"})
    cli("labels", "convert", "x", "labels", "--to", "yolo")
    assert evaluate("labels", "dt", classes="model.names").map == 1


def test_missing_label_files_are_never_passed_over(cli):
    write_images(*(f"set/images/{n}.jpg" for n in range(20)))
    write_files(Path("set/labels"), {f"{n}.txt": "0 .3 .5 .4 .5" for n in range(6)})
    assert "no label file: 14" in cli("labels", "check", "set", status=1).out
    assert "No label file for 14 images" in cli("labels", "convert", "set", "out", "--to", "voc").err
    write_files(Path("set/xml"), {"0.xml": objects("dog")})
    assert "no label file: 19" in cli("labels", "check", "set/xml", status=1).out


@pytest.mark.parametrize("sources", [["xml"], ["xml/val", "xml/train"]])
def test_an_ultralytics_tree(cli, two_splits, sources):
    for source in sources:
        cli("labels", "convert", source, "tree", "--to", "ultralytics")
    names = {0: "cat", 1: "dog", 2: "emu"}
    assert yaml.safe_load(Path("tree/data.yaml").read_text()) == {
        "train": "images/train",
        "val": "images/val",
        "names": names,
    }
    assert Path("tree/images/val/b.jpg").read_bytes() == Path("images/val/b.jpg").read_bytes()
    assert numbers("tree/labels/val/b.txt") == [1, 2]


@pytest.mark.parametrize("file_format", ["txt", "yolo", "coco", "comp4"])
def test_a_run_becomes_labels(cli, toy, file_format):
    write_images("photos/a.jpg", "photos/b.jpg")
    cli("detect", "--images", "photos", "--model", toy, "--format", file_format, "--score", 0.2)
    counts = json.loads(Path("result/run.json").read_text())["counts"]
    cli("labels", "convert", "result", "drafts", "--to", "voc")
    result = evaluate("drafts", "result", score=0.2, iou=0.99)
    assert result.counts.tp == sum(counts.values()) > 0 and result.counts.fp == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dt/7.txt", "dog 0.9 11 21 50 60\ndog 0.1 1 1 9 9"),
        ("dt/7.txt", "1 .3 .5 .4 .5 .9"),
        ("dt.json", '[{"image_id": 7, "category_id": 2, "bbox": [10, 20, 40, 40], "score": 0.9}]'),
    ],
)
def test_other_tools_detections_become_labels(cli, name, content):
    write_files(Path(), {name: content, "c.names": "cat\ndog"})
    write_images("photos/7.jpg")
    cli("labels", "convert", Path(name).parts[0], "out", "--to", "cvat", "--images", "photos", "--classes", "c.names")
    assert box_rows(load_dataset("out").table) == [("7", "dog", BOX, False)]

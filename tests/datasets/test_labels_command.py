import json
from pathlib import Path

import pytest
from PIL import Image
from support import DATA, needs_data, voc_xml, write_files

from yolo3 import load_dataset
from yolo3.datasets.checks import check_labels


@pytest.fixture
def source():
    objects = ("traffic light", 1, 2, 30, 40), ("猫", 0, 5, 99, 80), ("猫", 7, 7, 9, 9, "<difficult>1</difficult>")
    write_files(Path("Annotations"), {"a.xml": voc_xml(*objects), "sub/b.xml": voc_xml()})
    Path("JPEGImages/sub").mkdir(parents=True)
    for name, colour in (("a", "red"), ("sub/b", "blue")):
        Image.new("RGB", (100, 80), colour).save(f"JPEGImages/{name}.jpg")
    return Path("Annotations")


def test_coco_output_opens_in_pycocotools_with_ids_from_one(cli, source):
    from pycocotools.coco import COCO

    cli("labels", "convert", source, "gt.json", "--to", "coco")
    assert sorted(COCO("gt.json").anns) == [1, 2, 3]


def test_conversion_never_overwrites_the_source(cli, source):
    assert "would be overwritten" in cli("labels", "convert", source, source, "--to", "voc", status=1).err


def test_a_file_name_cannot_lead_out_of_the_output(cli):
    images = [{"id": 1, "file_name": "../../x.jpg", "width": 9, "height": 9}]
    Path("gt.json").write_text(json.dumps({"images": images, "annotations": [], "categories": []}))
    cli("labels", "convert", "gt.json", "deep/er/out", "--to", "txt")
    assert list(Path().rglob("*.txt")) == [Path("deep/er/out/x.txt")]


def test_check_finds_each_fault(cli, source):
    assert "0 problems" in cli("labels", "check", source).out
    boxes = [("dog", 5, 5, 5, 9), ("dog", 50, 5, 9, 9), ("Dog", 5, 5, 150, 9), *[("person", 1, 1, 9, 9)] * 2]
    write_files(
        source, {"a.xml": voc_xml(*boxes, ("persn", 1, 1, 5, 5)), "lost.xml": voc_xml(), "turned.xml": voc_xml()}
    )
    write_files(source, {"sub/b.xml": voc_xml(size=(0, 0))})
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 80)).save("JPEGImages/turned.jpg", exif=exif)
    assert sorted(problem[:2] for problem in check_labels(load_dataset(source))) == [
        ("EXIF rotation", "turned"),
        ("box outside the image", "a"),
        ("duplicate box", "a"),
        ("empty box", "a"),
        ("inverted box", "a"),
        ("missing image", "lost"),
        ("near-duplicate class names", "'Dog' and 'dog'"),
        ("near-duplicate class names", "'persn' and 'person'"),
        ("wrong size", "sub/b"),
    ]


def test_a_copy_in_two_splits(cli, source):
    copy = {"JPEGImages/c.jpg": Path("JPEGImages/a.jpg").read_bytes(), "Annotations/c.xml": voc_xml()}
    write_files(Path(), {**copy, "train.txt": "a\nsub/b", "val.txt": "c"})
    assert (
        "a in train.txt, c in val.txt"
        in cli("labels", "check", source, "--split", "train.txt", "val.txt", status=1).out
    )


@needs_data
def test_the_two_empty_boxes_of_bccd():
    assert [problem.kind for problem in check_labels(load_dataset(DATA / "bccd"))].count("empty box") == 2


def test_splits_share_one_numbering_and_no_conversion_removes_another(cli):
    write_files(Path(), {"xml/a.xml": voc_xml(("dog", 1, 1, 9, 9)), "xml/b.xml": voc_xml(("cat", 1, 1, 9, 9))})
    for name in "ab":
        Path(f"{name}.lst").write_text(name)
        cli("labels", "convert", "xml", "out", "--to", "yolo", "--split", f"{name}.lst")
    cli("labels", "convert", "xml", "out", "--to", "coco")
    assert [Path(f"out/{name}.txt").read_text()[0] for name in "ab"] == ["1", "0"]


def test_fractions_in_a_pixel_format_are_a_fault(cli):
    write_files(Path("gt"), {"a.txt": "dog 0.3 0.35 0.5 0.5"})
    assert "normalised boxes" in cli("labels", "check", "gt", status=1).out

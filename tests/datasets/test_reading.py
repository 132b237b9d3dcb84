import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import box_rows, voc_xml, write_files

from yolo3 import Yolo3Error, evaluate, load_dataset
from yolo3.datasets.formats import coco_results
from yolo3.datasets.results import read_results

DOG = voc_xml(("dog", 11, 21, 50, 60))
HIT = "dog 0.9 11 21 50 60\n"


def labels(files, path="gt", **options):
    write_files(Path(), files)
    return load_dataset(path, **options).table


def test_parts_fractions_zeros_and_stale_names():
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
    xml = voc_xml(("person", 0, 1, 281.70000076293945, 9, part, "<difficult>1</difficult>"), filename="old.jpg")
    table = labels({"gt/new.v2.XML": xml, "gt/._new.v2.XML": b"\0\5", "gt/.DS_Store": b"\0"})
    assert box_rows(table) == [("new.v2", "person", [-1, 0, 281.7, 9], True)]


@pytest.mark.parametrize(
    ("declaration", "encoding", "option"),
    [("", "utf-8-sig", "utf-8"), ("UTF-16", "utf-16", "utf-8"), ("GBK", "gbk", "utf-8"), ("", "gbk", "gbk")],
)
def test_xml_in_any_encoding(declaration, encoding, option):
    start = f'<?xml version="1.0" encoding="{declaration}"?>\r\n' if declaration else ""
    data = (start + voc_xml(("红 灯", 1, 1, 5, 5))).encode(encoding)
    assert labels({"gt/a.xml": data}, encoding=option).class_names == ["红 灯"]


def test_entities_are_not_expanded():
    xml = '<!DOCTYPE annotation [<!ENTITY x "dog">]>' + voc_xml(("&x;", 1, 1, 5, 5))
    with pytest.raises(Yolo3Error, match="needs a <name>"):
        labels({"gt/a.xml": xml})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_txt_as_people_save_it(encoding):
    text = "class left top right bottom\r\n\r\ntraffic light\t1 1 5.5 5\r\n 7 up 2 2 6 6 Difficult \r\n猫 1 1 2 2"
    assert box_rows(labels({"gt/a.TXT": text.encode(encoding)})) == [
        ("a", "traffic light", [0, 0, 5.5, 5], False),
        ("a", "7 up", [1, 1, 6, 6], True),
        ("a", "猫", [0, 0, 2, 2], False),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_fast_txt_parser_equals_the_plain_one(seed, monkeypatch):
    random = np.random.default_rng(seed)
    line = "{} {:.3e} {:.2f} {:g}\t{:.0f}  {}\n".format
    texts = [
        "".join(line(random.choice(["a", "猫", "7"]), *random.uniform(-9, 99, 5)) for _ in range(n)) for n in range(9)
    ]
    folder = write_files(Path("dt"), {f"{n}.txt": text for n, text in enumerate(texts)})
    monkeypatch.setattr("yolo3.datasets.formats.text_rows._LINES_AT_ONCE", 10)
    with monkeypatch.context() as patch:
        patch.setattr("yolo3.datasets.formats.text_rows._parse_by_line", None)
        fast = read_results(folder).table
    monkeypatch.setattr("yolo3.datasets.formats.text_rows._parse_at_once", lambda *_: None)
    plain = read_results(folder).table
    assert box_rows(fast) == box_rows(plain) and np.array_equal(fast.scores, plain.scores)


@pytest.mark.parametrize(("indent", "image_id"), [(None, 7), (2, 2**40), (None, "seven"), (None, 2**60 + 1)])
def test_coco_results_on_the_fast_and_the_plain_path(indent, image_id, monkeypatch):
    monkeypatch.setattr("yolo3.datasets.formats.json_pieces._PIECE_BYTES", 400)
    records = [{"score": n / 50, "bbox": [n, 2, 3.5, 4], "category_id": n % 3, "image_id": image_id} for n in range(50)]
    for extra in ({}, {"mask": {"counts": "},{"}, "more": 1}):
        Path("dt.json").write_text(json.dumps([extra | record for record in records], indent=indent))
        table = coco_results.read(Path("dt.json"))
        assert box_rows(table) == [(str(image_id), str(n % 3), [n, 2, n + 3.5, 6], False) for n in range(50)]
        assert table.scores.tolist() == [n / 50 for n in range(50)]


@pytest.mark.parametrize("start", ["", "\ufeff", " \r\n"])
@pytest.mark.parametrize("file_names", [0, 49, 50])
def test_coco_results_in_pieces_equal_the_whole_file(start, file_names, monkeypatch):
    records = [{"image_id": n % 7, "category_id": n % 3, "bbox": [n, 2, 3.5, 4], "score": n / 7} for n in range(50)]
    for record in records[:file_names]:
        record["file_name"] = f"猫{record['image_id']}.jpg"
    Path("dt.json").write_text(start + json.dumps(records, separators=(" ,\n", ":"), ensure_ascii=False), "utf-8")
    Path("whole.json").write_text(json.dumps(records), "utf-16")
    whole = coco_results.read(Path("whole.json"))
    monkeypatch.setattr("yolo3.datasets.formats.json_pieces._PIECE_BYTES", 300)
    monkeypatch.setattr("yolo3.datasets.formats.coco_results._BOXES_AT_ONCE", 8)
    monkeypatch.setattr("yolo3.datasets.formats.coco_results.read_json", None)
    pieces = coco_results.read(Path("dt.json"))
    assert box_rows(pieces) == box_rows(whole) and np.array_equal(pieces.scores, whole.scores)
    assert pieces.image_files == whole.image_files and bool(whole.image_files) == (file_names == 50)


@pytest.mark.parametrize(
    ("name", "content", "where"),
    [
        ("dt/a.txt", HIT + "\ndog 0.9 1 2 3", r"a\.txt:3: .*5 fields"),
        ("dt/a.txt", "dog nan 1 2 3 4", r"a\.txt:1: "),
        ("dt/a.txt", "dog 0,9 1 2 3 4", r"a\.txt:1: "),
        ("gt/a.xml", DOG.replace("50", "wide"), r"a\.xml:2: .*<xmax>"),
        ("gt/a.xml", DOG[:-5], r"a\.xml:4: is not well-formed"),
    ],
)
def test_a_bad_line_is_placed(name, content, where):
    write_files(Path(), {"gt/a.xml": DOG, "dt/a.txt": HIT, name: content})
    with pytest.raises(Yolo3Error, match=where):
        evaluate("gt", "dt")


def test_detections_are_not_taken_for_labels():
    with pytest.raises(Yolo3Error, match=r"a\.txt:1"):
        labels({"gt/a.txt": HIT})


def test_a_devkit_tree_with_a_split():
    year = "VOCdevkit/VOC2007"
    write_files(
        Path(year), {"Annotations/a.xml": DOG, "Annotations/b.xml": "broken", "ImageSets/Main/test.txt": "a  1\r\n"}
    )
    for root, split in (("VOCdevkit", "test"), (year, f"{year}/ImageSets/Main/test.txt")):
        assert load_dataset(Path(root), split=Path(split)).table.images == ["a"]
    Path("other.txt").write_text("a\nc\n")
    with pytest.raises(Yolo3Error, match=r"other\.txt:2: .*'c'"):
        load_dataset(Path(year), split=Path("other.txt"))


LABELS = {
    "Annotations": {"Annotations/000042.xml": DOG},
    "zero": {"zero/000042.xml": voc_xml(("dog", 11, 21, 50, 60), size=(0, 0))},
    "txt": {"txt/000042.txt": "dog 11 21 50 60"},
    "labels": {"labels/000042.txt": "1 0.3 0.5 0.4 0.5", "labels/classes.txt": "cat\ndog"},
    "list.txt": {"list.txt": "images/000042.jpg", "images/000042.txt": "1 .3 .5 .4 .5", "obj.names": "cat\ndog"},
    "train.txt": {"train.txt": "images/000042.jpg 11,21,50,60,1", "classes.txt": "cat\ndog"},
    "gt.json": {
        "gt.json": json.dumps(
            {
                "images": [{"id": 42, "file_name": "000042.jpg", "width": 100, "height": 80}],
                "categories": [{"id": 17, "name": "cat"}, {"id": 18, "name": "dog"}],
                "annotations": [{"id": 1, "image_id": 42, "category_id": 18, "bbox": [10, 20, 40, 40], "iscrowd": 0}],
            }
        )
    },
}
DETECTIONS = [
    {"dt/000042.txt": HIT},
    {"dt/comp4_det_test_dog.txt": "000042 0.9 11 21 50 60", "dt/comp4_det_test_cat.txt": ""},
    {"dt/000042.txt": "0 0.3 0.5 0.4 0.5 0.9", "dt/classes.txt": "dog\ncat"},
    {"dt/r.json": '[{"image_id": 42, "category_id": 18, "bbox": [10, 20, 40, 40], "score": 0.9}]'},
]


@pytest.mark.parametrize("found", DETECTIONS, ids=["txt", "comp4", "yolo", "coco"])
@pytest.mark.parametrize("path", LABELS)
def test_every_label_format_meets_every_detection_format(path, found):
    write_files(Path(), {**LABELS[path], **found, "images/.keep": ""})
    Image.new("RGB", (100, 80)).save("images/000042.jpg", "PNG")
    result = evaluate(path, "dt", protocol="voc", iou=0.999)
    assert (result.map, list(result.classes)) == (1, ["dog"])


def test_two_yolo_sides_need_no_images():
    write_files(Path(), {"gt/a.txt": "3 .5 .5 .2 .2", "dt/a.txt": "3 .5 .5 .2 .15 .9"})
    assert [evaluate("gt", "dt", iou=iou).map for iou in (0.74, 0.76)] == [1, 0]
    with pytest.raises(Yolo3Error, match="`images`"):
        evaluate("gt", "dt", protocol="coco")


def test_numbers_are_never_guessed_to_be_names():
    write_files(Path(), {"gt/a.xml": DOG, "dt/a.txt": "1 0.9 11 21 50 60", "c.txt": "cat\ndog"})
    with pytest.raises(Yolo3Error, match="`classes`"):
        evaluate("gt", "dt")
    assert evaluate("gt", "dt", classes="c.txt").map == 1


def test_equal_names_in_other_folders_do_not_pair():
    write_files(Path(), {"gt/day/a.xml": DOG, "gt/night/b.xml": DOG, "dt/day/a.txt": HIT, "dt/day/b.txt": HIT})
    assert evaluate("gt", "dt").map == 0.5


def test_a_name_that_ends_like_a_voc_flag():
    write_files(Path(), {"gt/photo.xml": DOG, "gt/photo 1.xml": DOG, "split.txt": "photo 1"})
    assert load_dataset(Path("gt"), split=Path("split.txt")).table.images == ["photo 1"]


def test_a_number_too_many_does_not_invent_a_class():
    with pytest.raises(Yolo3Error, match=r"a\.txt:2: .*a number too many"):
        labels({"gt/a.txt": "route 66 1 1 9 9\ndog 10 20 110 120 0"})


def test_yolo_classes_as_numpy_writes_them():
    assert labels({"gt/a.txt": "1.0 .5 .5 .2 .2\n1 .5 .5 .2 .2\n1.2e+01 .5 .5 .2 .2"}).class_names == ["1", "12"]
    with pytest.raises(Yolo3Error, match="'dog'"):
        labels({"gt/b.txt": "dog .5 .5 .2 .2"})


def test_unlabelled_images_of_a_yolo_set_are_announced():
    write_files(Path(), {"labels/val/a.txt": "0 .5 .5 .2 .2", "images/val/a.jpg": "", "images/val/b.jpg": ""})
    write_files(Path(), {"images/train/c.jpg": ""})
    data = load_dataset(".", images="images", split="val")
    assert [name[-1] for name in data.table.images] == ["a", "b"] and "No label file for 1 image" in data.warnings[0]


def test_coco_results_that_count_a_class_list_from_one():
    found = '[{"image_id": 1, "category_id": 2, "bbox": [10, 20, 40, 40], "score": 0.9}]'
    write_files(Path(), {"gt/1.xml": DOG, "dt.json": found, "c.txt": "cat\ndog"})
    assert evaluate("gt", "dt.json", classes="c.txt").map == 1


def test_two_comp4_runs_are_not_merged():
    write_files(Path("dt"), {"comp4_det_test_dog.txt": "", "comp4_det_val_dog.txt": ""})
    with pytest.raises(Yolo3Error, match="not the only file"):
        read_results(Path("dt"))


def test_a_score_in_the_wrong_column_is_named():
    write_files(Path(), {"gt/a.xml": DOG, "dt/a.txt": "dog 11 21 50 60 0.9"})
    assert "score last" in evaluate("gt", "dt").warnings[-1]

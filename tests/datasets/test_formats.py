"""What every format must do, and each one's own shapes and habits."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import box_rows, voc_xml, write_files, write_images

from yolo3 import Yolo3Error, evaluate, load_dataset
from yolo3.datasets.formats import LABEL_FORMATS, label_format
from yolo3.datasets.formats.record import Format
from yolo3.datasets.formats.shapes import TableBuilder
from yolo3.structures.class_names import txt_name

BOX = [10, 20, 50, 60]
NAMES = ["=1+1", 'a, "b"', "traffic light", "猫"]


def read(name, content):
    write_files(Path(), {name: content if isinstance(content, str | bytes) else json.dumps(content)})
    return load_dataset(Path(name).parts[0])


def boxes(data):
    return [row[2] for row in box_rows(data.table)]


@pytest.fixture(params=range(2))
def source(request):
    """Seeded boxes in nested images of several sizes, with a difficult object and an image without objects."""
    random = np.random.default_rng(request.param)
    for number, name in enumerate(["a", "b c", "day/1", "night/1", "图"]):
        size = (100 + 10 * number, 80)
        corners = random.integers(1, 40, (3 * (name != "b c"), 2))
        objects = [(NAMES[(number + row) % 4], *corner, *(corner + 30)) for row, corner in enumerate(corners)]
        objects += [(NAMES[0], 2, 2, 9, 9, "<difficult>1</difficult>")] * (name == "a")
        write_files(Path("set/Annotations"), {f"{name}.xml": voc_xml(*objects, size=size)})
        write_images(f"set/JPEGImages/{name}.jpg", size=size)
    return load_dataset("set")


@pytest.mark.parametrize("target", [*LABEL_FORMATS, "ultralytics"])
def test_every_writer_meets_its_reader(cli, source, target):
    for _ in range(2):
        said = cli("labels", "convert", "set", "there", "--to", target).err
    kind = label_format("yolo" if target == "ultralytics" else target)
    there = load_dataset("there", images=None if target == "ultralytics" else "set/JPEGImages").in_pixels("")
    assert there.table.format == ("yolo" if target == "ultralytics" else target)

    def contents(data):
        files = dict(zip(data.table.images, (path.read_bytes() for path in data.require_images()), strict=True))
        rows = [(files[image], txt_name(name), box, hard) for image, name, box, hard in box_rows(data.table)]
        return sorted(row for row in rows if kind.ignored_as or not row[3])

    assert contents(there) == contents(source)
    assert ("Left out 1 difficult object" in said) == (not kind.ignored_as)
    assert (len(there), "1 image without objects" in said) == ((5, False) if kind.has_empty_images else (4, True))
    assert (
        "0 problems" in cli("labels", "check", "there", *["--images", "set/JPEGImages"] * (target != "ultralytics")).out
    )


def test_a_new_format_is_one_module_and_one_line(cli, source, monkeypatch):
    def read_pairs(folder, files, options):
        builder = TableBuilder()
        for file, objects in json.loads((folder / files[0]).read_text().removeprefix("PAIRS")):
            image = builder.add_image(file)
            for name, box in objects:
                builder.add_box(image, name, box)
        return builder.build()

    def write_pairs(table):
        rows = [[row[1:3] for row in box_rows(table) if row[0] == image] for image in table.images]
        yield "all.pairs", "PAIRS" + json.dumps(list(zip(table.image_files, rows, strict=True)))

    record = Format(
        suffix=".pairs",
        file_name="all.pairs",
        recognise=lambda head: head.startswith("PAIRS"),
        read=read_pairs,
        write=write_pairs,
    )
    monkeypatch.setitem(sys.modules, "yolo3.datasets.formats.pairs", SimpleNamespace(FORMAT=record))
    monkeypatch.setitem(LABEL_FORMATS, "pairs", "pairs")
    cli("labels", "convert", "set", "there", "--to", "pairs")
    assert box_rows(load_dataset("there").table) == [row for row in box_rows(source.table) if not row[3]]


def test_cvat_shapes_subsets_and_class_order():
    shapes = """<box label="dog" xtl="10" ytl="30" xbr="50" ybr="50" rotation="90"/>
        <polygon label="dog" points="10,40;30,20;50,40;30,60"/><ellipse label="dog" cx="30" cy="40" rx="20" ry="20"/>
        <mask label="dog" rle="0" left="10" top="20" width="40" height="40"/><points label="dog" points="1,1"/>"""
    data = read(
        "annotations.xml",
        "<annotations><meta><project><labels><label><name>dog</name></label><label><name>cat</name></label></labels>"
        f'</project></meta><image name="1.jpg" subset="Train">{shapes}</image>'
        '<image name="1.jpg" subset="Validation"/></annotations>',
    )
    assert boxes(data) == [[20, 20, 40, 60], BOX, BOX, BOX] and "points: 1" in data.warnings[0]
    assert (data.class_names, len(data["train"].table), len(data["valid"])) == (["dog", "cat"], 4, 1)
    assert load_dataset("annotations.xml", split="val").table.images == ["Validation/1"]


def test_cvat_tracks():
    corners = 'xtl="10" ytl="20" xbr="50" ybr="60"'
    track = f'<track label="car"><box frame="1" outside="0" {corners}/><box frame="2" outside="1" {corners}/></track>'
    data = read("a.xml", f"<annotations><meta><task><size>4</size></task></meta>{track}</annotations>")
    assert len(data) == 4 and box_rows(data.table) == [("frame_000001", "car", BOX, False)]


def test_labelme_shapes_and_groups():
    def shape(kind, *points, group=None):
        return {"label": "dog", "shape_type": kind, "points": points, "group_id": group}

    shapes = [
        shape("rectangle", [50, 60], [10, 20]),
        shape("circle", [30, 40], [42, 56]),
        shape("polygon", [10, 20], [15, 20], [15, 30], group=1),
        shape("polygon", [50, 60], [45, 60], [45, 50], group=1),
        shape("line", [0, 0], [9, 9]),
    ]
    write_files(Path("json"), {"settings.json": "{}"})
    write_images("photos/a.jpg")
    data = read("json/a.json", {"shapes": shapes, "imagePath": "..\\photos\\a.jpg"})
    assert boxes(data) == [BOX] * 3 and data.require_images()[0].samefile("photos/a.jpg")
    assert "line: 1" in data.warnings[0] and "settings.json" in data.warnings[1]


def test_label_studio_takes_one_annotation_and_turns_in_pixels():
    size = {"original_width": 200, "original_height": 100}
    plain = {"x": 5, "y": 20, "width": 20, "height": 40, "rectanglelabels": ["dog"]}
    turned = plain | {"x": 25, "rotation": 90}
    outline = [
        {"id": "r", "value": {"points": [[5, 20], [25, 40], [9, 60]]}, **size},
        {"id": "r", "value": {"labels": ["dog"]}},
    ]
    old = {"result": [{"value": plain | {"x": 0}, **size}], "updated_at": "2024-01-01"}
    new = {"result": [{"value": turned, **size}, *outline], "updated_at": "2024-02-01"}
    tasks = [
        {"data": {"photo": "/data/upload/3/0a1b2c3d-my%20dog.jpg"}, "annotations": [new, old]},
        {"data": {"image": "s3://bucket/skipped.jpg"}, "annotations": [{"was_cancelled": True}]},
    ]
    data = read("full.json", tasks)
    assert box_rows(data.table) == [("my dog", "dog", BOX, False)] * 2 and len(data) == 1 and len(data.warnings) == 2
    write_images("images/0a1b2c3d-my dog.jpg")
    assert load_dataset("full.json").require_images()
    assert boxes(read("min.json", [{"image": "/data/local-files/?d=a.jpg", "label": [plain | size]}])) == [BOX]


HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax"


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\na.jpg,100,80,dog,11.5,21,50,60\nb.jpg,100,80,,,,,\n",
        f"\ufeffsep=;\r\n{HEADER.replace(',', ';')}\r\na.jpg;100;80;dog;11,5;21;50;60\r\n;;;\r\nb.jpg;100;80\r\n",
        f'My labels\n\n{HEADER.upper()}\na.jpg,100,80,dog,"11,5",21,50,60\n{HEADER.upper()}\nb.jpg',
        "\tClass\tx_min\tx_max\ty_min\ty_max\tFile name\n0\tdog\t11.5\t50\t21\t60\ta.jpg\n1\t\t\t\t\t\tb.jpg".encode(
            "utf-16"
        ),
    ],
)
def test_a_csv_as_spreadsheets_save_it(text):
    data = read("labels.csv", text)
    assert data.table.images == ["a", "b"] and box_rows(data.table) == [("a", "dog", [10.5, 20, 50, 60], False)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{HEADER}\na.jpg,4000,3000,dog,"1,200",21,1500,60', r"csv:2: 1,200 may have decimals or thousands"),
        (f"{HEADER}\na.jpg,4000,3000,dog,1.200,21,1500,60".replace(",", ";"), r"csv:2: 1\.200 may have"),
        (f"{HEADER}\na.jpg,100,80,dog,11,5,21,50,60", r"csv:2: has 9 cells"),
        (f"{HEADER}\n\na.jpg,100,80,dog,11,21,50", r"csv:3: found '' where a number"),
        (f"{HEADER},score\na.jpg,100,80,dog,11,21,50,60,0.9", "detections, not labels"),
        (f"{HEADER}\na.jpg,100,80,dog,11,21,50,60\nChecked by Monday", "neither a box nor an image"),
        ("file,class,x,y,w,h\n", "needs a header with"),
    ],
)
def test_a_doubtful_csv_is_refused(text, message):
    with pytest.raises(Yolo3Error, match=message):
        read("labels.csv", text)


def test_a_spreadsheets_unicode_text_with_three_decimals():
    text = f"{HEADER}\na.jpg,400,300,dog,11;000,21;000,150;500,60;000".replace(",", "\t").replace(";", ",")
    assert boxes(read("labels.txt", text.encode("utf-16"))) == [[10, 20, 150.5, 60]]


def test_class_names_as_people_type_them():
    names = ["café", "cafe\u0301", '"big\ndog"', "Big dog."]
    data = read("labels.csv", HEADER + "".join(f"\na.jpg,100,80,{name},11,21,50,60" for name in names))
    assert data.class_names == ["Big dog.", "big dog", "café"] and "Big dog., big dog" in data.warnings[0]


def test_open_images_ids_and_groups():
    write_files(Path(), {"oidv7-class-descriptions-boxable.csv": 'LabelName,DisplayName\n/m/0bt9lr,"Dog, big"\n'})
    write_images("validation/00e1.jpg")
    rows = "ImageID;Source;LabelName;Confidence;XMin;XMax;YMin;YMax;IsGroupOf\n00e1;x;/m/0bt9lr;1;0,1;0,5;0,250;0,75;"
    data = read("validation-annotations-bbox.csv", f"{rows}1")
    assert box_rows(data.in_pixels("").table) == [("00e1", "Dog, big", BOX, True)]


def test_polygons_become_their_boxes():
    points = "<x1>11</x1><y1>40</y1><x2>30</x2><y2>21</y2><x3>50</x3><y3>60</y3>"
    as_pts = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in ((11, 40), (30, 21), (50, 60)))
    objects = "".join(f"<object><name>dog</name><polygon>{each}</polygon></object>" for each in (points, as_pts))
    assert boxes(read("voc/a.xml", f"<annotation>{objects}<object/><object>\n</object></annotation>")) == [BOX] * 2
    assert boxes(read("yolo/a.txt", "0 .1 .4 .3 .2 .5 .6\n0 .3 .4 .4 .4")) == [[0.1, 0.2, 0.5, 0.6]] * 2
    outline = {"image_id": 1, "category_id": 1, "segmentation": [[10, 40, 30, 20, 20, 30], [50, 60, 40, 50, 45, 45]]}
    annotations = [outline, outline | {"bbox": []}, outline | {"bbox": [0, 0, 0, 0]}]
    assert (
        boxes(read("c.json", {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": annotations}))
        == [BOX] * 3
    )


def test_a_pose_is_not_a_polygon():
    write_images("set/images/train/a.jpg")
    write_files(Path("set"), {"labels/train/a.txt": "0 .3 .4 .4 .4 .9 .9 .8 .8"})
    assert boxes(read("set/data.yaml", "train: images/train\nkpt_shape: [2, 2]\nnames: [dog]")) == [
        [0.1, 0.2, 0.5, 0.6]
    ]


@pytest.mark.parametrize("keypoints", [".9 .9 .8 .8", ".9 .9 2 .8 .8 0"])
def test_poses_in_a_labels_folder_and_in_predictions(keypoints):
    pose = f"0 .3 .4 .4 .4 {keypoints}"
    write_files(Path(), {"set/data.yaml": "kpt_shape: [2, 2]", "set/val/labels/a.txt": pose, "dt/a.txt": f"{pose} .9"})
    result = evaluate("set/val/labels", "dt", iou=0.99)
    assert result.map == 1 and boxes(result.dataset) == [[0.1, 0.2, 0.5, 0.6]]


def test_ultralytics_txt_needs_its_scores():
    write_files(
        Path(), {"gt/a.txt": "0 .3 .4 .4 .4", "dt/a.txt": "0 .3 .4 .4 .4", "masks/a.txt": "0 .1 .4 .3 .2 .5 .6 .9"}
    )
    with pytest.raises(Yolo3Error, match="save_conf=True"):
        evaluate("gt", "dt")
    assert evaluate("gt", "masks", iou=0.99).map == 1


@pytest.mark.parametrize("parent", ["dog", "pets"])
def test_roboflows_grouping_category_is_no_class(parent):
    categories = [{"id": 0, "name": parent, "supercategory": "none"}, {"id": 1, "name": "dog", "supercategory": parent}]
    labels = {"images": [{"id": 0, "file_name": "a.jpg"}], "categories": categories}
    data = read("c.json", labels | {"annotations": [{"image_id": 0, "category_id": 1, "bbox": [10, 20, 40, 40]}]})
    write_files(Path(), {"dt/a.txt": "dog 0.9 11 21 50 60"})
    assert data.class_names == ["dog"] and evaluate(data, "dt").map == pytest.approx(1)


@pytest.mark.parametrize("labels", ["gt.json", "yolo"])
@pytest.mark.parametrize("named", [True, False])
def test_ultralytics_predictions_pair_by_file(labels, named):
    objects = [
        {"image_id": 0, "category_id": 1, "bbox": [10, 20, 40, 40]},
        {"image_id": 1, "category_id": 2, "bbox": [0, 0, 50, 40]},
    ]
    images = (
        [{"id": 0, "file_name": "001.jpg"}, {"id": 1, "file_name": "002.jpg"}]
        if named
        else [{"id": 0, "file_name": "1.jpg"}, {"id": 1, "file_name": "2.jpg"}]
    )
    one, two = (Path(image["file_name"]).stem for image in images)
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    write_images(f"yolo/{one}.jpg", f"yolo/{two}.jpg")
    found = [
        each | {"image_id": each["image_id"] + 1, "score": 0.9} | ({"file_name": image["file_name"]} if named else {})
        for each, image in zip(objects, images, strict=True)
    ]
    yolo = {f"yolo/{one}.txt": "0 .3 .5 .4 .5", f"yolo/{two}.txt": "1 .25 .25 .5 .5", "yolo/classes.txt": "cat\ndog"}
    coco = {"images": images, "annotations": objects, "categories": categories}
    write_files(Path(), yolo | {"gt.json": json.dumps(coco), "dt.json": json.dumps(found)})
    assert evaluate(labels, "dt.json").map == pytest.approx(1)


@pytest.mark.parametrize("keyword", ["detections_format", "ground_truth_format", "box_format", "protocol"])
def test_a_word_that_names_no_format_is_refused(keyword):
    write_files(Path(), {"gt/a.txt": "0 .3 .4 .4 .4", "dt/a.txt": "0 .3 .4 .4 .4 .9"})
    with pytest.raises(Yolo3Error, match="'YOLO', but must be one of"):
        evaluate("gt", "dt", **{keyword: "YOLO"})

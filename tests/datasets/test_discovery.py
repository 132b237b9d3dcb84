"""Which labels a path means, in the layouts that people have."""

import json
import shutil
from pathlib import Path

import pytest
from support import box_rows, voc_xml, write_files, write_images

from yolo3 import Yolo3Error, evaluate, load_dataset

DOG, CAT = voc_xml(("dog", 11, 21, 50, 60)), voc_xml(("cat", 11, 21, 50, 60))
YOLO_BOX = "0 .3 .5 .4 .5"


def coco(file, name="dog"):
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": file}],
            "categories": [{"id": 1, "name": name}],
            "annotations": [{"id": 1, "image_id": 0, "category_id": 1, "bbox": [10, 20, 40, 40]}],
        }
    )


def csv(file):
    return f"filename,class,xmin,ymin,xmax,ymax\n{file},dog,11,21,50,60"


# Every split has an image called 1, so that a mix-up shows.
LAYOUTS = {
    "ultralytics": ("images/{}/1.jpg", "labels/{}/1.txt", YOLO_BOX),
    "roboflow yolo": ("{}/images/1.jpg", "{}/labels/1.txt", YOLO_BOX),
    "roboflow voc": ("{}/1.jpg", "{}/1.xml", DOG),
    "roboflow coco": ("{}/1.jpg", "{}/_annotations.coco.json", coco("1.jpg")),
    "roboflow csv": ("{}/1.jpg", "{}/_annotations.csv", csv("1.jpg")),
    "roboflow keras": ("{}/1.jpg", "{}/_annotations.txt", "1.jpg 11,21,50,60,0"),
    "coco": ("{}2017/1.jpg", "annotations/instances_{}2017.json", coco("1.jpg")),
    "coco in images": ("images/{}/1.jpg", "{}.json", coco("1.jpg")),
    "tensorflow tutorial": ("images/{}/1.jpg", "annotations/{}_labels.csv", csv("1.jpg")),
    "xml beside": ("images/{}/1.jpg", "images/{}/1.xml", DOG),
    "xml apart": ("images/{}/1.jpg", "xml/{}/1.xml", DOG),
}


@pytest.mark.slow
@pytest.mark.parametrize("val", ["val", "Valid"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_split_layouts(cli, pets, layout, val):
    image, labels, content = LAYOUTS[layout]
    spellings = {"train": "train", "val": val, "test": "test"}
    for word in spellings.values():
        write_images(f"set/{image.format(word)}")
        write_files(Path("set"), {labels.format(word): content, "classes.txt": "dog"})
    whole = load_dataset("set")
    for split, word in spellings.items():
        for data in (whole[split], load_dataset("set", split=split), load_dataset(f"set/{labels.format(word)}")):
            (path,) = data.require_images()
            assert path.samefile(f"set/{image.format(word)}") and len(data.table) == 1 and not data.warnings
    if layout == "xml apart":  # nothing leads from those images to their labels
        return
    own_folder = Path("set", image.format(val)).parent
    for source in (["set", "--split", "val"], [own_folder], ["set"]):
        cli("detect", "--model", pets, "--no-draw", "--images", *source)
        for result in (evaluate(split="val"), evaluate("set", split="val")):
            assert [path.resolve() for path in result.dataset.image_paths] == [(own_folder / "1.jpg").resolve()]
    cli("detect", "--model", pets, "--no-draw", "--images", own_folder)
    assert evaluate("set").dataset.split == "val" and evaluate().image_count == 1
    with pytest.raises(Yolo3Error, match="no image of the detections"):
        evaluate("set", split="test")


def test_names_that_fit_two_splits_are_refused():
    write_files(Path(), {"set/train/1.xml": DOG, "set/val/1.xml": CAT, "dt/1.txt": "cat .9 11 21 50 60"})
    with pytest.raises(Yolo3Error, match="fit the splits train, val"):
        evaluate("set", "dt")
    assert evaluate("set", "dt", split="val").map == 1


def test_ids_that_fit_two_splits_are_refused():
    found = '[{"image_id": 0, "category_id": 1, "bbox": [10, 20, 40, 40], "score": 0.9}]'
    write_files(Path(), {"set/train/a.json": coco("a.jpg"), "set/val/b.json": coco("b.jpg"), "dt.json": found})
    with pytest.raises(Yolo3Error, match="ids repeat"):
        evaluate("set", "dt.json")


@pytest.mark.parametrize(
    "paths",
    [
        "train: images/train\nval: images/val\ntest:",
        "path: ../datasets/gone\ntrain: [images/train]\nvalid: images\\val",
        "path: /content/set\ntrain: /content/set/images/train\nval: /content/set/images/val\ntest: images/gone",
        "\ufefftrain: train.txt\r\nval: val.txt\r\ndownload: !!python/object/apply:os.system [exit]",
    ],
)
def test_a_data_yaml_from_anywhere(paths):
    write_images("set/images/train/a.jpg", "set/images/train/b.jpg", "set/images/val/c.jpg")
    lists = {"train.txt": "./images/train/a.jpg\n./images/train/b.jpg", "val.txt": "/content/set/images/val/c.jpg"}
    labels = {"labels/train/a.txt": YOLO_BOX, "labels/train/b.txt": "", "labels/val/c.TXT": YOLO_BOX}
    write_files(Path("set"), {"pets.yaml": f"{paths}\nnames: [no]", **lists, **labels})
    data = load_dataset("set")
    assert (len(data["train"]), len(data["val"].table), list(data.splits)) == (2, 1, ["train", "val"])
    assert data.class_names == ["no"] and not data.warnings


def test_roboflows_paths_do_not_lead_into_another_data_set():
    write_images("set/train/images/a.jpg", "train/images/other.jpg")
    write_files(
        Path(),
        {
            "set/data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [dog]",
            "set/train/labels/a.txt": YOLO_BOX,
        },
    )
    assert load_dataset("set/data.yaml").table.images == ["a"]
    with pytest.raises(Yolo3Error, match=r"val names '\.\./valid/images', which does not exist"):
        load_dataset("set/data.yaml", split="val")


def test_cvats_yolo_export_without_images():
    files = {"obj.data": "classes = 1\ntrain = data/train.txt\nnames = data/obj.names", "obj.names": "dog"}
    write_files(Path("set"), files | {"train.txt": "data/obj_train_data/a.jpg", "obj_train_data/a.txt": YOLO_BOX})
    write_images("photos/a.jpg")
    assert box_rows(load_dataset("set", images="photos").in_pixels("").table) == [("a", "dog", [10, 20, 50, 60], False)]


def test_flat_labels_with_split_images_and_the_reverse():
    write_images("one/images/train/a.jpg", "one/images/test/b.jpg", "two/images/a.jpg", "two/images/b.jpg")
    write_files(Path(), {"one/Annotations/a.xml": DOG, "one/Annotations/b.xml": DOG})
    write_files(Path(), {"two/labels/train/a.txt": YOLO_BOX, "two/labels/test/b.txt": YOLO_BOX})
    for root in ("one", "two"):
        assert [path.name for path in load_dataset(root, split="train").image_paths] == ["a.jpg"]
        assert [path.name for path in load_dataset(root)["test"].image_paths] == ["b.jpg"]


def test_a_folder_of_trains_is_no_split():
    write_files(Path("set"), {"train/a.xml": DOG, "bus/b.xml": DOG, "test site/c.xml": DOG})
    assert (len(load_dataset("set")), load_dataset("set").splits) == (3, {})


@pytest.fixture
def project(cli, pets):
    write_images("work/images/a.jpg", "work/images/b.jpg")
    write_files(Path("work/Annotations"), {"a.xml": DOG, "b.xml": DOG})
    cli("detect", "--images", "work/images", "--model", pets, "--output", "work/result")


@pytest.mark.parametrize("drafts", ["work/images/drafts", "work/labels", "work/drafts"])
def test_our_drafts_are_never_found_as_labels(cli, pets, project, drafts):
    cli("detect", "--images", "work/images", "--model", pets, "--format", "voc", "--no-draw", "--output", drafts)
    assert "Labels: work/Annotations (voc)" in cli("evaluate", "--detections", "work/result", "--no-report").out
    assert load_dataset("work").class_names == ["dog"]
    assert "nobody has corrected" in load_dataset(f"{drafts}/detections").warnings[0]
    shutil.rmtree("work/Annotations")
    assert "has no labels" in cli("evaluate", "--detections", "work/result", status=1).err


def test_a_copied_project_reads_its_own_labels(project):
    shutil.copytree("work", "copy")
    write_files(Path("copy/Annotations"), {"a.xml": CAT, "b.xml": CAT})
    assert list(evaluate(detections="copy/result").classes) == ["cat"]
    assert list(evaluate(detections=Path("work/result").rename("moved")).classes) == ["dog"]


@pytest.mark.parametrize(
    "rival",
    [{"labels/a.txt": YOLO_BOX}, {"images/a.xml": CAT}, {"Annotations/a.txt": YOLO_BOX}, {"all.json": coco("a.jpg")}],
)
def test_two_sets_of_labels_are_refused_by_name(cli, project, rival):
    write_files(Path("work"), rival)
    for command in (
        ["evaluate", "--detections", "work/result"],
        ["labels", "check", "work"],
        ["train", "--data", "work"],
    ):
        said = cli(*command, status=1).err
        assert "work/Annotations (voc)" in said and f"work/{Path(min(rival)).parts[0]} (" in said
    assert load_dataset("work/Annotations", format="voc").class_names == ["dog"]


def test_what_is_no_rival(cli, project):
    cli("labels", "convert", "work/Annotations", "work/labels", "--to", "yolo")
    write_files(
        Path("work"), {"other.json": coco("z.jpg"), "images/notes.txt": "taken in May", "ground-truth/z.xml": CAT}
    )
    assert "Labels: work/Annotations" in cli("evaluate", "--detections", "work/result", "--no-report", "-q").err
    Path("work/labels/a.txt").write_text("")
    assert "more than one set" in cli("evaluate", "--detections", "work/result", status=1).err


@pytest.mark.parametrize("output", ["labels", "photos"])
def test_converted_detections_are_not_found_as_labels(cli, pets, output):
    write_images("photos/a.jpg", "photos/b.jpg")
    cli("detect", "--images", "photos", "--model", pets)
    cli("labels", "convert", "result", output, "--to", "yolo", "--score", 0.1)
    assert "has no labels" in cli("evaluate", status=1).err
    Path(output, "a.txt").write_text(YOLO_BOX)
    assert "1 file of a model's detections" in cli("evaluate", "--no-report").err


@pytest.mark.parametrize("paths", ["path: {0}\nval: images", "val: {0}/images", "val: val.txt"])
def test_a_copied_data_yaml_with_absolute_paths_means_the_copy(paths):
    write_images("work/images/a.jpg")
    root = Path("work").absolute()
    write_files(
        root,
        {"data.yaml": f"{paths.format(root)}\nnames: [dog]", "val.txt": f"{root}/images/a.jpg", "labels/a.txt": ""},
    )
    shutil.copytree("work", "copy")
    Path("copy/labels/a.txt").write_text(YOLO_BOX)
    assert len(load_dataset("copy/data.yaml").table) == 1


def test_a_data_yaml_does_not_take_another_splits_detections_for_val():
    names = ("train/1", "train/2", "train/3", "val/1", "val/2", "test/1")
    write_images(*(f"images/{name}.jpg" for name in names))
    files = {"data.yaml": "train: images/train\nval: images/val\ntest: images/test\nnames: [dog]"}
    write_files(Path(), files | {f"labels/{name}.txt": YOLO_BOX for name in names})
    Path("dt").mkdir()
    Path("dt/1.txt").touch()
    with pytest.raises(Yolo3Error, match="fit the splits"):
        evaluate("data.yaml", "dt")
    for name, split in (("2", "val"), ("3", "train")):
        Path(f"dt/{name}.txt").touch()
        assert evaluate("data.yaml", "dt").dataset.split == split


@pytest.mark.parametrize("suffix", ["xml", "txt"])
def test_labels_outside_the_split_folders_count_too(cli, pets, suffix):
    names = ("a", "extra/b", "train/c", "val/d")
    write_images(*(f"set/{name}.jpg" for name in names), *(f"flat/{name[-1]}.jpg" for name in names))
    write_files(Path("set"), {f"{name}.{suffix}": DOG if suffix == "xml" else YOLO_BOX for name in names})
    Path("set/classes.txt").write_text("dog")
    cli("detect", "--images", "flat", "--model", pets)
    assert evaluate("set").image_count == 4 and "0 problems" in cli("labels", "check", "set").out

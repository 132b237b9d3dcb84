"""No image is both trained on and scored, unless the figure says so."""

import shutil
from pathlib import Path

import pytest
from support import DATA, needs_data, voc_xml, write_files, write_images

from yolo3 import YOLO, Yolo3Error, evaluate
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.formats.record import ReadOptions
from yolo3.models.loading import load_network
from yolo3.training.checkpoint import read_checkpoint
from yolo3.training.splits import load_examples

DOG = voc_xml(("dog", 11, 21, 50, 60))


def labelled(*names):
    write_images(*(f"{name}.jpg" for name in names))
    write_files(Path(), {f"{name}.xml": DOG for name in names})


def chosen(data, split=None, validation=None, **more):
    paths = [Path(each) if each else None for each in (split, validation)]
    parts = load_examples(find_layout(Path(data), ReadOptions()), *paths, **more)
    return [sorted(path.stem for path in part.paths) for part in parts]


@needs_data
def test_bccd_keeps_to_its_lists():
    lists = {
        name: sorted((DATA / f"bccd/ImageSets/Main/{name}.txt").read_text().split())
        for name in ("train", "val", "trainval")
    }
    for path in ("bccd", "bccd/Annotations", "bccd/JPEGImages"):
        assert chosen(DATA / path) == chosen(DATA / path, "train") == [lists["train"], lists["val"]]
    training, validation = chosen(DATA / "bccd", "trainval")
    assert sorted(training + validation) == lists["trainval"] and len(validation) == 29


@pytest.mark.parametrize("lines", ["c.jpg", "../ds/c.jpg", "c", "{}/ds/c.jpg", "{}/link/c.jpg"])
@pytest.mark.parametrize("labels", ["xml", "txt"])
def test_a_validation_list_from_another_folder(lines, labels, tmp_path, monkeypatch, caplog):
    write_images("ds/a.jpg", "ds/b.jpg", "ds/c.jpg")
    write_files(Path("ds"), {f"{name}.{labels}": DOG if labels == "xml" else "0 .3 .5 .4 .5" for name in "abc"})
    write_files(Path(), {"ds/val.txt": lines.format(tmp_path), "work/.keep": ""})
    Path("link").symlink_to("ds")
    monkeypatch.chdir("work")
    assert chosen("../ds", validation="../ds/val.txt") == chosen("../ds") == [["a", "b"], ["c"]]
    assert "Left out of training: 1 image" in caplog.text


def test_copies_of_held_out_images_are_not_trained_on(caplog):
    labelled("set/train/a", "set/train/b", "set/train/c", "set/val/d", "set/test/e")
    shutil.copy("set/val/d.jpg", "set/train/b.jpg")
    shutil.copy("set/test/e.jpg", "set/train/c.jpg")
    Path("set/test/e.xml").write_text("the test labels are never read")
    assert chosen("set") == [["a"], ["d"]]
    assert "1 image that the val split also has (b)" in caplog.text and "the test split also has (c)" in caplog.text
    assert chosen("set/train", validation="set/val")[0] == ["a", "c"]


def test_a_held_out_tenth_takes_its_copies_along():
    labelled(*(f"set/{n}{copy}" for n in range(5) for copy in "ab"))
    for n in range(5):
        shutil.copy(f"set/{n}a.jpg", f"set/{n}b.jpg")
    for seed in range(3):
        first, second = chosen("set", seed=seed)[1]
        assert first[0] == second[0]


def test_one_folder_for_every_split_means_no_split():
    write_images(*(f"set/images/{n}.jpg" for n in range(10)))
    write_files(Path("set"), {f"labels/{n}.txt": "0 .3 .5 .4 .5" for n in range(10)})
    Path("set/data.yaml").write_text("train: images\nval: images\ntest: images\nnames: [dog]")
    assert list(map(len, chosen("set/data.yaml"))) == [9, 1]


def test_a_test_set_is_trained_on_only_by_name():
    labelled("set/a", "set/b")
    write_files(Path("set"), {"ImageSets/Main/test.txt": "a\nb"})
    with pytest.raises(Yolo3Error, match="every image is kept for test"):
        chosen("set")
    assert list(map(len, chosen("set", "test"))) == [1, 1]


def test_the_readers_warnings_reach_train(caplog):
    write_images(*(f"set/{n}.jpg" for n in range(20)))
    write_files(Path("set"), {f"{n}.txt": "0 .3 .5 .4 .5" for n in range(6)})
    assert list(map(len, chosen("set"))) == [18, 2] and "No label file for 14 images" in caplog.text


@pytest.mark.slow
def test_a_model_remembers_its_training_images(cli, pets):
    labelled(*(f"set/{n}" for n in range(20)))
    cli("train", "--data", "set", "--model", pets, "--epochs", 1)
    held_out = sorted(Path(line).stem for line in Path("trained/splits/val.txt").read_text().splitlines())
    shutil.copytree("set", "elsewhere")  # by content, so a copy under another name counts too
    for path in list(Path("elsewhere").iterdir()):
        path.rename(path.with_stem(f"x{path.stem}"))
    cli("export", "--model", "trained/best.keras", "--output", "m.onnx")
    cli("detect", "--images", "elsewhere", "--model", "m.onnx", "--min-score", 0)
    said = cli("evaluate", "--no-report")
    assert "held-out images" in said.out and "Left out 18 images that the model was trained on" in said.err
    assert list(evaluate().dataset.table.images) == [f"x{name}" for name in held_out]
    assert "training score" in cli("evaluate", "--no-report", "--include-training").out
    assert "on new images" not in cli("thresholds", "--include-training").out

    cli("detect", "--images", "trained/splits/train.txt", "--model", "trained/best.keras", "--output", "seen")
    assert evaluate(detections="seen").image_count == 18 and "training score" in evaluate(detections="seen").caption
    cli("detect", "--images", "elsewhere", "--model", pets, "--output", "before")
    assert "held-out" not in evaluate(detections="before").caption
    for sides in (["before", "result"], ["result", "before"]):
        assert "resamples of 2 images" in cli("compare", *sides, "-np").out
    assert "on 2 images" in cli("probe", "--data", "set", "--model", "trained/best.keras").out
    yolo = YOLO("trained/best.keras")
    assert evaluate("set", {f"{n}": yolo.detect(f"set/{n}.jpg") for n in range(20)}).image_count == 2

    # Another seed would validate on images that the first run trained on.
    cli("train", "--data", "set", "--model", "trained/best.keras", "--epochs", 1, "--seed", 5, "--output", "again")
    assert sorted(Path(line).stem for line in Path("again/splits/val.txt").read_text().splitlines()) == held_out
    assert load_network("again/best.keras").trained_on == load_network("trained/best.keras").trained_on


@pytest.mark.slow
def test_a_version_1_checkpoint_goes_on_with_the_images_that_it_had(cli, pets):
    labelled(*(f"set/{n}" for n in range(10)))
    command = ["train", "--data", "set", "--model", pets, "--epochs", 1]
    cli(*command)
    path = Path("trained/checkpoint.npz")
    read_checkpoint(path)._replace(first_version=1).save(path)
    write_files(Path("set"), {"train.txt": "0\n1", "val.txt": "2"})  # version 1 took no notice of these
    assert "Training on 9 images and validating on 1" in cli(*command, "--resume").err


def csv_of(*files):
    return "filename,class,xmin,ymin,xmax,ymax\n" + "".join(f"{file},dog,11,21,50,60\n" for file in files)


def cvat_of(**subsets):
    box = '<box label="dog" xtl="10" ytl="20" xbr="50" ybr="60"/>'
    images = "".join(f'<image name="{name}.jpg" subset="{subset}">{box}</image>' for name, subset in subsets.items())
    return f"<annotations>{images}</annotations>"


FLAT, NESTED = "images/a images/b images/c images/d", "train/a train/b valid/c test/d"
LISTS = {"train": "{0}a.jpg\n{0}b.jpg", "val": "{0}c.jpg", "test": "{0}d.jpg"}
DARKNET = {f"data/obj/{name}.txt": "0 .3 .5 .4 .5" for name in "abcd"}
DARKNET |= {f"data/{name}.txt": text.format("data/obj/") for name, text in LISTS.items()}
IN_DARKNET = "data/obj/a data/obj/b data/obj/c data/obj/d"
VISDRONE = "Vis-train/a Vis-train/b Vis-val/c Vis-test-dev/d"
# Each has a and b to train on, c to validate on, and d to leave alone.
DECLARED = {
    "subsets": ("", FLAT, {"annotations.xml": cvat_of(a="Train", b="Train", c="Validation", d="Test")}),
    "default subset": ("", FLAT, {"annotations.xml": cvat_of(a="default", b="default", c="Validation", d="Test")}),
    "one file's folders": ("all.csv", NESTED, {"all.csv": csv_of(*(f"{name}.jpg" for name in NESTED.split()))}),
    "one file and lists": (
        "all.csv",
        FLAT,
        {"all.csv": csv_of("a.jpg", "b.jpg", "c.jpg", "d.jpg")} | {f"{k}.txt": v.format("") for k, v in LISTS.items()},
    ),
    "autosplit": (
        "",
        FLAT,
        {f"labels/{name}.txt": "0 .3 .5 .4 .5" for name in "abcd"}
        | {f"autosplit_{k}.txt": v.format("./images/") for k, v in LISTS.items()},
    ),
    "above darknet's data": ("", IN_DARKNET, DARKNET),
    "below darknet's data": ("data/obj", IN_DARKNET, DARKNET),
    "cvat's keys": (
        "data/o.data",
        IN_DARKNET,
        DARKNET | {"data/o.data": "Train = data/train.txt\nValidation = data/val.txt"},
    ),
    "long names": ("", VISDRONE, {f"{name}.xml": DOG for name in VISDRONE.split()}),
    "a gap in a list": (
        "",
        FLAT,
        {f"Annotations/{name}.xml": DOG for name in "abcd"}
        | {"ImageSets/Main/train.txt": "a\nb\nlost", "ImageSets/Main/val.txt": "c"},
    ),
    "valid for val": (
        "data.yaml",
        "train/images/a train/images/b val/images/c",
        {f"{name}.txt": "0 .3 .5 .4 .5" for name in ("train/labels/a", "train/labels/b", "val/labels/c")}
        | {"data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 1"},
    ),
}


@pytest.mark.parametrize("case", DECLARED)
def test_every_way_to_declare_splits(case):
    path, images, files = DECLARED[case]
    write_images(*(f"set/{name}.jpg" for name in images.split()))
    write_files(Path("set"), files)
    assert chosen(f"set/{path}") == [["a", "b"], ["c"]]


def test_trainval_means_both():
    labelled(*(f"set/{name}" for name in NESTED.split()))
    training, validation = chosen("set", "trainval")
    assert sorted(training + validation) == ["a", "b", "c"]

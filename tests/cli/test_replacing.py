"""What cannot be made again is never replaced without --force."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import ROOT, random_weights, results_in, toy_cfg, voc_xml, write_files, write_images, write_model

from yolo3 import YOLO, Yolo3Error, evaluate, export, load_dataset
from yolo3.inference.letterbox import prepare
from yolo3.models.loading import load_network

DOG, CAT = voc_xml(("dog", 11, 21, 50, 60)), voc_xml(("cat", 11, 21, 50, 60))


@pytest.fixture(autouse=True)
def two_models():
    for seed, name in enumerate("ab"):
        weights = write_model(Path(), toy_cfg(), name)
        weights.write_bytes(random_weights(load_network(weights), seed))
        weights.with_suffix(".names").write_text("cat\ndog\nemu")


@pytest.fixture
def photos():
    write_images(*(f"photos/{name}.jpg" for name in ("0", "1", "disk/2", "disk/3")))
    write_files(Path("photos"), {f"{name}.xml": DOG for name in ("0", "1")})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mine.keras", "mine.h5", "mine.onnx"])
def test_a_trained_model_is_kept_wherever_it_was_copied(cli, name):
    export(replace(load_network("a.weights"), trained_on=frozenset(["00"])), Path(f"best{Path(name).suffix}"))
    before = Path(shutil.copy(f"best{Path(name).suffix}", name)).read_bytes()
    commands = [["export", "--model", "b.weights", "--output", name], ["convert", "b.cfg", "b.weights", name]]
    for command in commands[: 1 if "onnx" in name else 2]:
        assert "only copy" in cli(*command, status=1).err and Path(name).read_bytes() == before
    cli(*commands[0], "--force")
    assert load_network(name).weights_id() == load_network("b.weights").weights_id()


def test_a_model_from_an_earlier_version_is_kept_too(cli):
    shutil.copy(ROOT / "model_data/starter.keras", "mine.keras")
    assert "--force" in cli("convert", "a.cfg", "a.weights", "mine.keras", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["m.keras", "m.weights", "m.onnx"])
def test_a_model_is_replaced_while_it_can_be_made_again(cli, name, monkeypatch):
    cli("export", "--model", "a.weights", "--output", name)
    cli("export", "--model", "b.weights", "--output", name)
    Path("b.weights").unlink()
    assert "only copy" in cli("export", "--model", "a.weights", "--output", name, status=1).err
    monkeypatch.setenv("YOLO3_CACHE", "new-cache")
    write_model(Path(), toy_cfg(), "b").write_bytes(random_weights(load_network("a.weights"), 1))
    cli(
        "export", "--model", "b.weights", "--output", name, "--size", 96
    )  # the same weights need no note of their source
    assert load_network(name).size == (96, 96)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("export --model a.weights --output m.weights", "m.cfg"),
        ("export --model a.weights --output m.onnx", "m.onnx"),
        ("convert a.cfg a.weights m.keras -p", "m.png"),
        ("probe --model a.weights --data photos --output m.keras", "m.keras"),
        ("detect --model a.weights --images photos --output out", "out/detections/0.txt"),
        ("detect --model a.weights --images photos", "result/images/0.jpg"),
        ("evaluate --json s.json --no-report", "s.json"),
        ("evaluate -np", "result/report/classes.csv"),
        ("thresholds", "thresholds.json"),
        ("compare result result --resamples 100", "comparison/plots/curves.png"),
        ("anchors show photos/0.jpg", "grids.png"),
        ("labels convert photos out --to txt", "out/0.txt"),
        ("labels split photos --output out --test 0", "out/val.txt"),
        ("train --data photos --model a.weights --epochs 1", "trained/best.keras"),
    ],
)
def test_the_users_file_gives_way_only_to_force(cli, photos, command, name):
    cli("detect", "--model", "a.weights", "--images", "photos")
    write_files(Path(), {name: "mine"})
    assert "--force" in cli(*command.split(), status=1).err and Path(name).read_text() == "mine"
    cli(*command.split(), "--force")
    assert Path(name).read_bytes() != b"mine"


@pytest.mark.slow
def test_thresholds_know_their_weights_and_their_edits(cli, photos):
    detect = ["detect", "--images", "photos", "--thresholds", "thresholds.json", "--output", "out", "--model"]
    cli("detect", "--model", "a.weights", "--images", "photos")
    for _ in range(2):
        cli("thresholds")
    cli("export", "--model", "a.weights", "--output", "same.keras")
    assert "thresholds" not in cli(*detect, "same.keras").err
    shutil.copy("b.weights", "a.weights")
    assert "picked for other weights" in cli(*detect, "a.weights", status=1).err
    with pytest.raises(Yolo3Error, match="other weights"):
        YOLO("a.weights", thresholds="thresholds.json")

    content = json.loads(Path("thresholds.json").read_text())
    Path("thresholds.json").write_text(json.dumps(content | {"default": 0.5}))
    assert "edited" in cli("thresholds", status=1).err
    version_1 = {key: content[key] for key in ("goal", "default", "classes", "expected", "detector")} | {"version": 1}
    Path("thresholds.json").write_text(json.dumps(version_1))
    cli(*detect, "a.weights")
    cli("thresholds")
    Path("thresholds.json").write_text(json.dumps(version_1 | {"default": 0.5}))
    assert "edited" in cli("thresholds", status=1).err
    Path("thresholds.json").write_text(json.dumps(content | {"weights_id": None}))  # as from a run of version 0.1.0
    assert "other weights" in cli(*detect, "a.weights", status=1).err
    Path("thresholds.json").write_text(json.dumps(content | {"weights_id": ""}))
    cli(*detect, "a.weights")


@pytest.mark.parametrize("lines", ["gone.jpg", "photos/0.xml.jpg\nphotos/gone.jpg"])
def test_a_run_that_reads_nothing_replaces_nothing(cli, photos, lines):
    cli("detect", "--model", "a.weights", "--images", "photos")
    before = results_in("result")
    write_files(Path(), {"list.txt": lines, "photos/0.xml.jpg": "no image"})
    assert (
        "earlier run in result is kept" in cli("detect", "--model", "a.weights", "--images", "list.txt", status=1).err
    )
    assert results_in("result") == before


@pytest.mark.parametrize("source", ["photos", "list.txt"])
@pytest.mark.parametrize("file_format", ["txt", "coco"])
def test_resume_keeps_the_results_of_images_that_it_cannot_see(cli, photos, source, file_format):
    Path("list.txt").write_text("".join(f"{path}\n" for path in Path("photos").rglob("*.jpg")))
    command = ["detect", "--model", "a.weights", "--images", source, "--format", file_format, "--resume"]
    cli(*command)
    before = results_in("result")
    Path("photos/disk").rename("unmounted")
    for _ in range(2):
        assert "Kept the results of 2 images" in cli(*command).err and results_in("result") == before
    Path("unmounted").rename("photos/disk")
    assert "4 of 4 images are done" in cli(*command).err


def test_a_link_that_leads_nowhere_is_named(cli, photos):
    for name in ("photos/archive", "photos/lost.jpg", "photos/notes.txt"):
        Path(name).symlink_to("/nowhere/at/all")
    said = cli("detect", "--model", "a.weights", "--images", "photos", status=1).err
    assert "lead nowhere: archive\n" in said and "lost.jpg" in said


def test_a_new_run_takes_the_old_report_away(cli, photos):
    cli("detect", "--model", "a.weights", "--images", "photos")
    cli("evaluate")
    cli("detect", "--model", "a.weights", "--images", "photos", "--resume")
    assert Path("result/report/report.html").exists()
    Path("result/report/notes.txt").write_text("mine")
    cli("detect", "--model", "b.weights", "--images", "photos")
    assert [path.name for path in Path("result/report").iterdir()] == ["notes.txt"]


def test_an_interrupted_run_leaves_the_earlier_one_and_can_be_resumed(cli, photos, monkeypatch):
    cli("detect", "--model", "a.weights", "--images", "photos")
    with monkeypatch.context() as patch:
        patch.setattr(
            "yolo3.inference.runs.recording.Recorder.finish", lambda _: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        cli("detect", "--model", "b.weights", "--images", "photos", status=130)
    assert evaluate().run.detector.model == "a.weights" and "newer run" in " ".join(evaluate().warnings)
    assert "4 of 4 images are done" in cli("detect", "--model", "b.weights", "--images", "photos", "--resume").err
    assert evaluate().run.detector.model == "b.weights" and "newer run" not in " ".join(evaluate().warnings)


def test_no_single_image_stops_a_run(cli, photos, monkeypatch):
    write_images("photos/wide.png", size=(70_000, 40))
    long = "x" * 250
    write_images(f"photos/{long}.png", f"photos/{long}.bmp", "photos/faulty.png", "photos/a.png", "photos/a.jpg/b.png")
    monkeypatch.setattr(
        "yolo3.inference.engines.prepare", lambda image, *rest: prepare(image, *rest) if image.size != (9, 9) else 1 / 0
    )
    write_images("photos/faulty.png", size=(9, 9))
    said = cli("detect", "--model", "a.weights", "--images", "photos", status=1).err
    run = json.loads(Path("result/run.json").read_text())
    assert run["finished"] and Path("result/images/wide.jpg").is_file() and "faulty.png: could not be processed" in said
    write_files(Path("photos"), {"wide.xml": DOG})
    assert "Report" in cli("evaluate").out
    assert {failure["image"] for failure in run["failures"]} == {"faulty.png", f"{long}.png", f"{long}.bmp", "a.png"}


@pytest.mark.parametrize(("output", "target"), [("all.json", "coco"), ("out", "coco"), ("out", "txt"), ("out", "voc")])
def test_a_conversion_of_other_images_is_not_replaced(cli, output, target):
    write_files(Path(), {"day/0001.xml": DOG, "night/0001.xml": CAT})
    cli("labels", "convert", "day", output, "--to", target)
    assert "other images" in cli("labels", "convert", "night", output, "--to", target, status=1).err
    assert load_dataset(output).class_names == ["dog"]
    Path("day/0001.xml").write_text(voc_xml(("emu", 1, 1, 9, 9)))
    cli("labels", "convert", "day", output, "--to", target)
    cli("labels", "convert", "night", output, "--to", target, "--force")
    assert load_dataset(output).class_names == ["cat"]


def test_one_file_does_not_take_another_split_or_batch(cli):
    write_files(Path("set"), {"a.xml": DOG, "b.xml": DOG, "train.txt": "a", "val.txt": "b"})
    convert = ["labels", "convert", "set", "all.json", "--to", "coco"]
    cli(*convert, "--split", "train")
    assert "other images" in cli(*convert, "--split", "val", status=1).err
    Path("set/train.txt").write_text("b")
    assert "other images" in cli(*convert, "--split", "train", status=1).err


@pytest.mark.parametrize("output", ["out", "out/../out", "link"])
def test_a_conversion_never_rewrites_its_source(cli, output):
    write_files(Path(), {"xml/a.xml": DOG})
    write_images("images/a.jpg")
    cli("labels", "convert", "xml", "out", "--to", "yolo")
    Path("link").symlink_to("out")
    assert "is the source" in cli("labels", "convert", "out", output, "--to", "txt", "--force", status=1).err


def test_labels_of_images_that_left_the_source_are_named(cli):
    write_files(Path("xml"), {"a.xml": DOG, "b.xml": DOG})
    for output, target in (("out", "txt"), ("all.json", "coco")):
        cli("labels", "convert", "xml", output, "--to", target)
    Path("xml/b.xml").unlink()
    assert "no longer has 1 image" in cli("labels", "convert", "xml", "all.json", "--to", "coco").err
    assert "left the source (b.txt)" in cli("labels", "convert", "xml", "out", "--to", "txt").err
    assert Path("out/b.txt").exists()
    cli("labels", "convert", "xml", "out", "--to", "txt", "--force")
    assert not Path("out/b.txt").exists()


def test_a_refilled_source_does_not_replace_the_last_batch(cli):
    write_images("inbox/1.jpg")
    write_files(Path("inbox"), {"1.xml": DOG})
    for target in ("yolo", "coco"):
        cli("labels", "convert", "inbox", target, "--to", target)
    write_images("next.jpg", size=(90, 80))
    Path("next.jpg").replace("inbox/1.jpg")
    write_files(Path("inbox"), {"1.xml": voc_xml(("dog", 1, 1, 9, 9), size=(90, 80))})
    for target in ("yolo", "coco"):
        assert "other images" in cli("labels", "convert", "inbox", target, "--to", target, status=1).err


def test_resume_does_not_let_new_images_push_out_unseen_ones(cli, photos):
    command = ["detect", "--model", "a.weights", "--images", "photos", "--resume"]
    cli(*command)
    Path("photos/disk").rename("unmounted")
    Path("result/images/disk/2.jpg").unlink()
    cli(*command)
    write_images("photos/disk/2.png")
    assert "bring them back" in cli(*command, status=1).err and Path("result/detections/disk/2.txt").exists()


def test_a_list_resumes_with_a_subfolder_gone_and_in_a_moved_project(cli):
    write_images("work/im/a/1.jpg", "work/im/b/2.jpg")
    Path("work/list.txt").write_text("im/a/1.jpg\nim/b/2.jpg")
    command = "detect --model a.weights --images {0}/list.txt --output {0}/result --resume"
    cli(*command.format("work").split())
    Path("work").rename("moved")
    assert "2 of 2 images are done" in cli(*command.format("moved").split()).err
    Path("moved/im/b").rename("unmounted")
    assert "Kept the results of 1 image" in cli(*command.format("moved").split()).err


@pytest.mark.slow
def test_resume_keeps_a_model_that_was_put_into_the_run(cli, photos):
    command = ["train", "--data", "photos", "--model", "a.weights", "--epochs", 1, "--resume"]
    cli(*command)
    shutil.copy(ROOT / "model_data/starter.keras", "trained/best.keras")
    assert "not this run's model" in cli(*command, status=1).err

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import DATA, ROOT, SAMPLES, SCRIPTS, needs_data, voc_xml, write_files

from yolo3 import YOLO, evaluate, load_dataset


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture
def detect(cli, toy):
    """The toy model over a copy of the samples, labelled so that it gets some right."""
    shutil.copytree(SAMPLES, "photos")
    Path("names.txt").write_text("traffic light\n猫\na/b\n", "utf-8")
    yolo = YOLO(toy, classes_path="names.txt")
    for path in Path("photos").glob("*.jpg"):
        found = yolo.detect(path, 0.05)[:60:3]
        objects = [
            (name, *box) for name, box in zip(found.names, found.boxes.round() + np.array([1, 1, 0, 0]), strict=True)
        ]
        path.with_suffix(".xml").write_text(voc_xml(*objects, size=Image.open(path).size, filename=path.name), "utf-8")

    def run(*more, images="photos", status=0):
        return cli("detect", "--images", images, "--model", toy, "--classes", "names.txt", *more, status=status)

    return run


def test_the_files_equal_the_python_call(detect, toy):
    assert "toy.weights (64x64, letterbox), openvino in " in detect().out
    assert len(files("result/images")) == len(files("result/detections")) == 4
    found = YOLO(toy, classes_path="names.txt").detect("photos/coffee.jpg", 0.005)
    lines = [line.split() for line in Path("result/detections/coffee.txt").read_text("utf-8").splitlines()]
    assert [line[0] for line in lines] == [name.replace(" ", "_") for name in found.names]
    expected = np.column_stack([found.scores, found.boxes + np.array([1, 1, 0, 0])])
    np.testing.assert_allclose(np.array([line[1:] for line in lines], float), expected, atol=1e-9)


@pytest.mark.parametrize("file_format", ["coco", "yolo", "comp4"])
def test_every_format_scores_the_same(detect, file_format):
    detect("--no-draw")
    expected = evaluate()
    detect("--no-draw", "--format", file_format)
    assert 0.1 < evaluate().map == pytest.approx(expected.map, abs=1e-9)
    if file_format != "coco":  # whose image ids only the run's record can turn into these names
        Path("result/run.json").unlink()
        assert evaluate("photos", "result/detections").map == pytest.approx(expected.map, abs=1e-9)


def test_voc_xml_holds_only_what_passes_the_score(detect, cli):
    detect("--format", "voc", "--score", "0.2")
    counts = json.loads(Path("result/run.json").read_text("utf-8"))["counts"]
    assert len(load_dataset(Path("result/detections")).table) == sum(counts.values()) > 0
    assert "no scores" in cli("evaluate", status=1).err


def test_a_second_run_leaves_nothing_stale_and_nothing_of_the_users_is_lost(detect):
    detect()
    write_files(Path("result"), {"detections/mine.txt": "notes", "detections/camera.txt": "edited"})
    detect("--no-draw", images="photos/coffee.jpg")
    assert files("result/detections") == ["camera.txt", "coffee.txt", "mine.txt"] and not Path("result/images").exists()
    result = evaluate()
    assert result.image_count == 1 and "given 1 of the 4 labelled images" in " ".join(result.warnings)
    assert "camera.txt: would be overwritten" in detect(status=1).err


def test_an_unreadable_image_is_named_and_counts_as_missed(detect):
    Path("photos/camera.jpg").write_bytes(Path("photos/camera.jpg").read_bytes()[:2000])
    assert "camera.jpg: cannot be read" in detect(status=1).err
    assert len(files("result/detections")) == 3
    assert (evaluate().image_count, evaluate().images_without_detections) == (4, 1)


def test_equal_names_and_an_output_inside_the_input(detect):
    Path("photos/子").mkdir()
    for name in ("coffee.png", "子/coffee.JPG"):
        shutil.copy("photos/camera.jpg", f"photos/{name}")
    for _ in range(2):
        assert "6 images" in detect("--output", "photos/out").out
    assert {"coffee.jpg.txt", "coffee.png.txt", "子/coffee.txt"} < set(files("photos/out/detections"))
    assert evaluate(detections="photos/out").images_without_detections == 0


def test_it_says_when_nothing_passes_and_when_the_cap_cuts(detect):
    best = detect("--score", "1").out.splitlines()[-1]
    assert "the best score was 0." in best
    assert detect("--score", "1", "--min-score", "1").out.splitlines()[-1] == best
    assert Path("result/detections/coffee.txt").read_text() == ""
    assert "--max-detections" in detect("--max-detections", "3").err
    assert "reached its cap" in " ".join(evaluate().warnings)


def test_an_unfinished_run_is_not_scored(detect, cli, monkeypatch):
    monkeypatch.setattr(
        "yolo3.inference.runs.processing.read_image", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
    )
    detect(status=130)
    assert "did not finish" in cli("evaluate", status=1).err


def test_labels_drawn_on_unturned_pixels(detect):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open("photos/coffee.jpg").save("photos/coffee.jpg", exif=exif)
    detect()
    turned = evaluate()
    detect("--ignore-exif")
    assert "ignore_exif=True" in " ".join(turned.warnings) and not evaluate().warnings and evaluate().map > turned.map


@pytest.mark.parametrize("goal", [["--preset", "balanced"], ["--per-class", "--recall", "0.5", "--min-objects", "2"]])
def test_thresholds_reproduce_their_counts(detect, cli, toy, goal):
    detect("--no-draw")
    cli("thresholds", *goal)
    expected = json.loads(Path("thresholds.json").read_text("utf-8"))["expected"]
    assert "warning" not in detect("--no-draw", "--thresholds", "thresholds.json").err
    yolo = YOLO(toy, classes_path="names.txt", thresholds="thresholds.json")
    in_memory = {path.stem: yolo.detect(path) for path in Path("photos").glob("*.jpg")}
    for result in (evaluate(), evaluate(score=0), evaluate("photos", in_memory, score=0)):
        assert vars(result.counts) == expected
    assert "picked with iou 0.45" in detect("--thresholds", "thresholds.json", "--iou", "0.6").err


def test_compare(detect, cli):
    detect("--output", "old", "--max-detections", "20")
    detect("--output", "new")
    assert "B is better" in cli("compare", "old", "new", "--json", "c.json").out
    assert json.loads(Path("c.json").read_text("utf-8"))["map"]["b"] == evaluate(detections="new").map
    assert files("comparison/plots") == ["curves.png", "differences.png"]


@pytest.mark.slow
@needs_data
def test_coco_results_have_the_real_ids(cli):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    folder = DATA / "coco-val2017-70"
    model = ["--model", DATA / "darknet/yolov3-tiny.weights"]
    cli("detect", "--images", folder / "images", *model, "--format", "coco", "--no-draw")
    truth = COCO(folder / "instances.json")
    theirs = COCOeval(truth, truth.loadRes("result/detections/results.json"), "bbox")
    for step in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        step()
    result = evaluate()
    assert result.coco == pytest.approx(theirs.stats, abs=1e-12) and result.coco[1] > 0.3
    assert "not a held-out score" in " ".join(result.warnings)


def test_coco_ids_from_a_labels_file(detect, cli):
    cli("labels", "convert", "photos", "gt.json", "--to", "coco")
    detect("--format", "coco", "--coco-ids", "gt.json")
    alone = shutil.copy("result/detections/results.json", "alone.json")
    assert evaluate("gt.json", alone, protocol="voc").map == pytest.approx(evaluate().map)


@pytest.mark.slow
def test_the_first_command_works_offline_without_tensorflow_or_telemetry(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = subprocess.run([sys.executable, SCRIPTS / "first_command.py", SAMPLES], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "starter" in done.stderr and done.stdout.count("Model: starter") == 2
    assert evaluate().classes["person"].counts.tp == 2 and Path("result/report/report.html").is_file()


def test_the_three_launchers_are_one_program():
    launchers = (["-m", "yolo3", "detect"], [ROOT / "scripts/detect.py"])
    helps = {
        subprocess.check_output(
            [sys.executable, "-X", "importtime", *each, "--help"], stderr=subprocess.STDOUT, text=True
        )
        for each in launchers
    }
    assert len({text[text.index("usage:") :] for text in helps}) == 1
    assert not any("numpy" in text for text in helps)


def test_the_users_own_images_folder_stays_input(detect):
    Path("photos/images").mkdir()
    Path("photos/coffee.jpg").rename("photos/images/own.jpg")
    for _ in range(2):
        assert "4 images" in detect("--output", "photos").out


def test_a_mistake_in_the_source_costs_no_results(detect):
    Path("list.txt").write_text(f"#old\n{Path('photos/coffee.jpg').absolute()} 1,2,30,40,0\n/elsewhere/gone.jpg\n")
    assert "gone.jpg" in detect(images="list.txt", status=1).err
    detect(images="photos/coffee.xml", status=1)
    assert files("result/detections") == ["coffee.txt"]


def test_only_a_class_that_the_model_lacks_may_be_misspelt(cli):
    shutil.copyfile(SAMPLES / "chelsea.jpg", "a.jpg")
    Path("a.xml").write_text(voc_xml(("Aeroplane", 1, 1, 9, 9), ("kat", 1, 1, 9, 9), size=Image.open("a.jpg").size))
    cli("detect", "--images", "a.jpg", "--model", "starter", "--min-score", "0.09")
    assert "No detection has the class kat: AP 0" in cli("evaluate", "--no-report").err

"""Each command as a function."""

import inspect
import json
import re
import shutil
from io import BytesIO
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest
from support import ROOT, SAMPLES, random_scene, results_in, table

import yolo3
from yolo3 import YOLO, Yolo3Error
from yolo3.cli import COMMANDS, build_parser
from yolo3.cli.options import keywords

NEEDED = {
    "convert": "a b c",
    "detect": "--images a",
    "compare": "a b",
    "combine": "a b --output c",
    "train": "--data a",
    "prune": "--data a --model b",
    "anchors": ["fit --data a", "show a"],
    "quantize": "--images a --output b",
    "export": "--output a",
    "probe": "--data a",
    "labels": ["check a", "split a --output b", "convert a b --to voc"],
}
ONLY_PRINTING = {"quiet", "no_report", "all"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_a_keyword(command):
    lines = NEEDED.get(command, "")
    for line in [lines] if isinstance(lines, str) else lines:
        words = [command, *line.split()]
        arguments = build_parser(words).parse_args(words)
        function = getattr(yolo3, command)
        if hasattr(arguments, "action"):
            function = getattr(function, arguments.action)
        parameters = inspect.signature(function).parameters
        shared = get_args(parameters["options"].annotation)[0].__annotations__ if "options" in parameters else {}
        assert keywords(arguments).keys() - ONLY_PRINTING <= {*parameters, *shared}


def test_the_library_names_no_flags():
    for path in (ROOT / "yolo3").rglob("*.py"):
        if "cli" not in path.parts:
            assert not re.search(r"[\s\"'`]--(?!tf_)[a-z]", path.read_text("utf-8")), path


def test_the_command_line_spells_keywords_as_options(cli, toy):
    shutil.copy(toy, "alone.weights")
    with pytest.raises(Yolo3Error, match=r"give `cfg`$"):
        YOLO("alone.weights")
    assert cli("detect", "--images", SAMPLES, "--model", "alone.weights", status=1).err.endswith("give --cfg\n")
    assert "`x`.jpg" in cli("detect", "--images", "`x`.jpg", status=1).err
    assert YOLO("alone.weights", cfg=toy.with_suffix(".cfg")).class_names == ["0", "1", "2"]


def test_detect_writes_what_the_command_writes_and_prints_nothing(cli, pets, capsys):
    cli("detect", "--images", SAMPLES, "--model", pets, "--output", "theirs")
    run = yolo3.detect(str(SAMPLES), model=str(pets))
    assert results_in("result") == results_in("theirs") and not capsys.readouterr().out
    assert len(run.images) == 4 and len(repr(run)) < 200
    assert yolo3.detect(yolo3.load_dataset(SAMPLES), model=pets, no_draw=True).counts == run.counts
    for wrong in ({}, {"images": SAMPLES, "format": "csv"}, {"video": 0, "resume": True}):
        with pytest.raises(Yolo3Error):
            yolo3.detect(**wrong)


def test_scoring_writes_only_when_asked():
    truth, found = random_scene(0, images=30)
    result = yolo3.evaluate(truth, found)
    picked = yolo3.thresholds(truth, found, precision=0.5)
    comparison = yolo3.compare(found[found.scores > 0.8], found, ground_truth=truth, resamples=100)
    assert not list(Path().iterdir())
    assert picked.counts == yolo3.evaluate(truth, found, thresholds=picked.thresholds).counts
    assert (comparison.map.b, comparison.map.verdict) == (result.map, "B is better")
    assert comparison.to_columns()["b"] == result.to_columns()["ap"] == [each.ap for each in result.classes.values()]
    assert all(len(repr(each)) < 120 for each in (result, picked, comparison))

    yolo3.evaluate(truth, found, json="a.json", explain=True, output="report", no_plot=True)
    assert json.loads(Path("a.json").read_text())["explain"] and Path("report/report.html").is_file()
    with pytest.raises(Yolo3Error, match="one goal"):
        yolo3.thresholds(truth, found, precision=0.5, recall=0.5)


def test_an_evaluation_is_a_table_in_a_notebook():
    name, box = "<script>&", [0, 0, 9, 9]
    page = yolo3.evaluate(table([("a", name, box)]), table([("a", name, 0.9, box)]))._repr_html_()
    assert "<td>&lt;script&gt;&amp;</td><td>1</td><td>100.00</td>" in page and "<script" not in page


def test_results_can_be_passed_on(pets):
    shutil.copytree(SAMPLES, "set")
    lists = yolo3.labels.split("set", "lists", val=0.25, test=0.25)
    converted = yolo3.labels.convert(lists, "all.json", to="coco")
    assert not yolo3.labels.check(lists, split=["train", "val"]).problems
    assert len(yolo3.load_dataset(converted).table) == len(lists.dataset.table)

    exported = yolo3.export(pets, "pets.onnx")
    probed = yolo3.probe("set", "starter")
    assert YOLO(exported).class_names == ["cat", "dog", "emu"]
    assert probed.best.evaluation.map == max(trial.evaluation.map for trial in probed.trials) > 0
    fitted = yolo3.anchors.fit(yolo3.load_dataset("set"), pets)
    assert len(fitted.anchors) == 4 and fitted.after.mean_iou > fitted.before.mean_iou and not fitted.files
    assert yolo3.anchors.show("set/coffee.jpg", pets, data="set").format == "PNG"


@pytest.mark.parametrize(
    "call",
    [
        lambda: yolo3.train(SAMPLES, epoch=1),
        lambda: yolo3.evaluate(SAMPLES, protocols="voc"),
        lambda: yolo3.labels.check(SAMPLES, image="x"),
        lambda: yolo3.anchors.fit(SAMPLES, sizes=320),
        lambda: YOLO("starter", scores=0.1),
    ],
)
def test_a_misspelled_keyword_is_refused(call):
    with pytest.raises(TypeError, match="unexpected keyword"):
        call()


def test_a_detector_takes_images_in_every_form(pets):
    yolo, path = YOLO(pets, score=0.1), SAMPLES / "coffee.jpg"
    expected, pixels = yolo.detect(path), np.asarray(yolo3.draw(path, yolo3.Detections.merge([])))
    written = BytesIO()
    written.write(path.read_bytes())
    with path.open("rb") as file:
        forms = [path.read_bytes(), bytearray(path.read_bytes()), file, written, pixels]
        results = [*map(yolo.detect, forms), *yolo.detect(forms), *yolo.detect(np.stack([pixels] * 2))]
    assert len(results) == 12 and len(expected) and all(np.array_equal(r.boxes, expected.boxes) for r in results)
    later = BytesIO(b"another file" + path.read_bytes())
    later.seek(12)
    assert np.array_equal(yolo.detect(later).boxes, expected.boxes)
    assert yolo.detect([]) == [] and len(yolo.detect(SAMPLES.glob("*.jpg"))) == 4
    assert yolo.detect_image(written).tobytes() == yolo3.draw(path, expected).tobytes()
    with pytest.raises(Yolo3Error, match="file of 3 bytes: is not an image"):
        yolo.detect(b"abc")
    with path.open() as text, pytest.raises(Yolo3Error, match='"rb"'):
        yolo.detect(text)


def test_a_run_on_a_dataset_remembers_its_labels():
    shutil.copytree(SAMPLES, "set")
    yolo3.labels.convert("set", "edited/labels.json", to="coco")
    data = yolo3.load_dataset(yolo3.labels.split("edited/labels.json", "lists", val=0.25, test=0.25, images="set"))
    for given, count in ((data, 4), (data["train"], 2)):
        result = yolo3.evaluate(detections=yolo3.detect(given, model="starter", no_draw=True))
        assert (result.dataset.table.format, result.image_count) == ("coco", count)


def test_numpy_numbers_lists_and_paths(pets):
    paths = sorted(SAMPLES.glob("*.jpg"))
    numbers = {"iou": np.float64(0.5), "score": np.float32(0.25), "size": np.int64(320), "max_detections": 1e3}
    run = yolo3.detect(paths, model="starter", min_score=np.float64(0.01), no_draw=1, ignore_exif=0, **numbers)
    in_memory = dict(zip(paths, YOLO("starter", **numbers).detect(paths, 0.01), strict=True))
    assert yolo3.evaluate(SAMPLES, run).map == yolo3.evaluate(SAMPLES, in_memory).map > 0
    assert yolo3.compare(run, in_memory, seed=np.int64(1), json="c.json", ignore=["zz"]).warnings
    assert YOLO("starter", thresholds=yolo3.thresholds(SAMPLES, run), **numbers).detect(paths[0])
    assert YOLO(pets, anchors=[(1, 2), (3, 4), (5, 6), (7, 8)]).anchors[-1].tolist() == [7, 8]
    with pytest.raises(Yolo3Error, match="as detections"):
        yolo3.evaluate(SAMPLES, [])
    with pytest.raises(Yolo3Error, match="between 0 and 1"):
        YOLO(pets).detect(paths[0], min_score=30)
    assert get_type_hints(yolo3.train)["return"].__name__ == "Training"

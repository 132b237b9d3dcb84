import json
from pathlib import Path

import pytest
from PIL import Image
from support import ROOT, write_files

from yolo3.cli import COMMANDS, main
from yolo3.models.loading import load_network


@pytest.fixture
def cartucho():
    labels = "dog 1 1 10 10\ncat 21 1 30 10\ncow 41 1 50 10\n"
    found = "dog 0.9 1 1 10 10\ncat 0.8 21 1 30 6\n"
    write_files(Path("input"), {"ground-truth/a.txt": labels, "detection-results/a.txt": found})


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_a_launcher(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: yolo3 {command}" in capsys.readouterr().out
    assert f'"{command}"' in (ROOT / f"scripts/{command}.py").read_text()


def test_cartuchos_layout_and_flags(cli, cartucho):
    assert "mAP = 66.67%" in cli("evaluate", "--no-report", "--explain").out
    assert not Path("output").exists()
    said = cli("evaluate", "-na", "-np", "-q", "-i", "cow", "--set-class-iou", "cat", "0.7", "--json", "r.json")
    assert said.out == "mAP = 50.00% (VOC all-point, each class's IoU)\n"
    assert {path.stem for path in Path("output").glob("[!.]*")} == {
        "report",
        "classes",
        "images",
        "matches",
        "suspect_labels",
    }
    content = json.loads(Path("r.json").read_text())
    assert (content["protocol"], content["map"], content["classes"]["dog"]["ap"]) == ("voc", 0.5, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate --set-class-iou cat", "pairs"),
        ("evaluate --set-class-iou yeti 0.5", "no class 'yeti'"),
        ("evaluate --iou 50", "at most 1"),
        ("evaluate --encoding klingon", "unknown"),
        ("evaluate --json input/ground-truth/a.txt", "not written by yolo3"),
        ("thresholds --output input/ground-truth/a.txt", "not written by yolo3"),
        ("thresholds --precision 90", "between 0 and 1"),
        ("detect --images nowhere", "no such file or folder"),
        ("detect --images input", "holds no images"),
        ("convert a.cfg a.weights out.pt", ".keras or .h5"),
        ("convert a.cfg a.weights out.h5", "a.cfg: cannot be read"),
    ],
)
def test_a_mistake_gets_one_line(cli, cartucho, arguments, message):
    (line,) = cli(*arguments.split(), status=1).err.splitlines()
    assert line.startswith("error: ") and message in line


@pytest.mark.slow
def test_convert_records_its_options(cli, toy):
    write_files(Path(), {"names.txt": "a\nb\nc", "anchors.txt": "anchors = 1,2, 3,4,\n5,6, 7,8"})
    options = ["--classes", "names.txt", "--anchors", "anchors.txt", "--size", "96x32", "--resize", "stretch"]
    for _ in range(2):
        cli("convert", toy.with_suffix(".cfg"), toy, "model_data/yolo.h5", *options, "-w", "-p")
    network = load_network()
    assert (network.class_names, network.size, network.resize) == (("a", "b", "c"), (32, 96), "stretch")
    assert network.heads[0].anchors[-1] == (7, 8) and len(list(network.weights)) == 9
    assert Image.open("model_data/yolo.png").format == "PNG"

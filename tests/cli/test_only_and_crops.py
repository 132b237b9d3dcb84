import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SAMPLES, results_in

from yolo3 import YOLO, Yolo3Error, combine, detect, evaluate


@pytest.fixture
def options(toy):
    shutil.copytree(SAMPLES, "photos")
    Path("names.txt").write_text("person\ntraffic light\ncat")
    return {"model": toy, "classes": "names.txt", "score": 0.1, "no_draw": True}


def test_only_equals_filtering_afterwards(options, toy):
    found = YOLO(toy, classes="names.txt").detect(SAMPLES / "coffee.jpg", 0.05)
    for only in (["Traffic_Light", "cat"], "cat, traffic light"):
        kept = YOLO(toy, classes="names.txt", only=only).detect(SAMPLES / "coffee.jpg", 0.05)
        assert len(kept) and np.array_equal(kept.boxes, found[found.names != "person"].boxes)
    with pytest.raises(Yolo3Error, match="did you mean 'traffic light'"):
        YOLO(toy, classes="names.txt", only=["traffic", "light"])


def test_classes_that_only_left_out_are_not_missed(options):
    whole = evaluate(detections=detect("photos", output="whole", **options))
    result = evaluate(detections=detect("photos", only=["person"], **options))
    assert result.classes == {"person": whole.classes["person"]} and "kept only person" in " ".join(result.warnings)
    cats = detect("photos", only="cat", output="cats", **options)
    both = evaluate(detections=combine("result", cats, output="both", method="nms", iou=1, score=0.1))
    assert both.classes == {name: whole.classes[name] for name in ("cat", "person")}
    with pytest.raises(Yolo3Error, match="only"):
        detect("photos", resume=True, **options)


def test_a_class_given_as_classes_points_to_only(cli, toy, capsys):
    command = ["detect", "--images", SAMPLES, "--model", toy, "--classes", "person"]
    assert "--only keeps" in cli(*command, status=1).err
    with pytest.raises(SystemExit):
        cli(*command, "car")
    assert "--only keeps" in capsys.readouterr().err


def test_crops_have_the_full_resolution_and_safe_folders(options, toy):
    Path("names.txt").write_text("../up\nCat\ncat")
    Path("large").mkdir()
    Image.open(SAMPLES / "coffee.jpg").resize((3000, 2000)).save("large/a.jpg")
    detect("large", crops=True, **options)
    found = YOLO(toy, classes="names.txt", score=0.1).detect("large/a.jpg")
    assert len(list(Path("result/crops").rglob("*.jpg"))) == len(found) > 3
    for number, (class_id, box) in enumerate(zip(found.class_ids, found.boxes, strict=True), 1):
        crop = Image.open(Path("result/crops", ["_._up", "Cat-1", "cat-2"][class_id], f"a_{number}.jpg"))
        expected = Image.open("large/a.jpg").crop((*np.floor(box[:2]), *np.ceil(box[2:])))
        assert crop.size == expected.size and np.abs(np.asarray(crop, int) - expected).mean() < 3


def test_crops_are_resumed_replaced_and_never_taken_as_input(options):
    options |= {"output": "photos/out", "crops": True}
    run = detect("photos", **options)
    before = results_in("photos/out")
    next(Path("photos/out/crops").rglob("*.jpg")).unlink()
    assert detect("photos", resume=True, **options).images == run.images
    assert results_in("photos/out") == before
    with pytest.raises(Yolo3Error, match="where the crops go"):
        detect("photos/out/crops", **options)
    detect("photos", **options | {"crops": False})
    assert not Path("photos/out/crops").exists()

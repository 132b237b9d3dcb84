import json
import pickle

import numpy as np
import pytest

from yolo3 import BoxTable, Detections, Yolo3Error, draw

BOXES = [[0, 0, 10, 10], [5, 5, 20, 20], [30, 30, 40, 45]]
FOUND = Detections(BOXES, [0.9, 0.8, 0.5], [1, 0, 1], ["cat", "dog"])


@pytest.mark.parametrize(
    ("rows", "scores"),
    [
        (FOUND.names == "dog", [0.9, 0.5]),
        (FOUND.names != "dog", [0.8]),
        ((FOUND.names == "dog") & (FOUND.scores > 0.6), [0.9]),
        (np.isin(FOUND.names, ["cat", "emu"]), [0.8]),
        (FOUND.names == "emu", []),
        (0, [0.9]),
        (np.int64(-1), [0.5]),
        (slice(1, None), [0.8, 0.5]),
        ([2, 0], [0.5, 0.9]),
        ([], []),
    ],
)
def test_an_index_selects_whole_rows(rows, scores):
    kept = FOUND[rows]
    assert kept.scores.tolist() == scores and kept.boxes.shape == (len(scores), 4)
    assert len(kept[kept.names == "dog"]) + len(kept[kept.names != "dog"]) == len(kept) == len(kept.names)


def test_what_selects_no_rows_is_refused():
    for rows in (False, FOUND.names == ["dog"], "dog"):
        with pytest.raises(TypeError, match="flag for each"):
            FOUND[rows]
    with pytest.raises(IndexError):
        FOUND[3]


def test_the_names_are_still_a_list():
    names = FOUND.names
    assert names == ["dog", "cat", "dog"] != names[1:] and names.count("dog") == 2 and "cat" in names
    assert json.dumps(names) == '["dog", "cat", "dog"]' and not FOUND[[]].names
    assert names[FOUND.scores > 0.6] == ["dog", "cat"] and pickle.loads(pickle.dumps(names)) == names


def test_iteration():
    assert "cat" in FOUND and "cat" not in FOUND[0]
    assert [(each.names[0], each.boxes.tolist()) for each in FOUND] == list(
        zip(FOUND.names, ([b] for b in BOXES), strict=True)
    )


def test_merging_keeps_each_models_names():
    other = Detections(BOXES[:2], [0.85, 0.1], [0, 1], ("emu", "cat"), capped=True)
    merged = Detections.merge([FOUND, other])
    assert merged.names == ["dog", "emu", "cat", "dog", "cat"] and merged.class_names == ("cat", "dog", "emu")
    assert merged.capped and not len(Detections.merge([]))


def test_wrong_columns_are_refused():
    with pytest.raises(Yolo3Error, match="shapes"):
        Detections(BOXES, [0.9], [0], ["cat"])
    with pytest.raises(Yolo3Error, match="positions in class_names"):
        Detections(BOXES[:1], [0.9], [-1], ["cat"])


def test_data_frames():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(FOUND.to_columns())
    assert frame.iloc[2].tolist() == ["dog", 1, 0.5, 30, 30, 40, 45]
    assert list(pandas.DataFrame(FOUND[[]].to_columns())) == list(frame)
    table = pandas.DataFrame(BoxTable.from_detections({"a": FOUND}).to_columns())
    assert table.drop(columns="image").equals(frame)


def test_columns_are_copies():
    FOUND.to_columns()["left"] += 100
    assert FOUND.boxes.tolist() == BOXES


def test_reprs_are_short():
    assert repr(FOUND) == "<Detections: 2 dog, 1 cat>" and repr(FOUND[[]]) == "<Detections: none>"
    assert repr(FOUND[0]) == "<Detections: dog 0.90 at [0.0, 0.0, 10.0, 10.0]>"
    assert repr(BoxTable.from_detections({"a": FOUND})) == "<BoxTable: 3 boxes, 1 image, 2 classes>"


def test_drawing_leaves_the_image_alone():
    pixels = np.zeros((100, 100, 3), np.uint8)
    drawn = np.asarray(draw(pixels, FOUND[2]))
    assert drawn[44, 35].any() and not drawn[50:].any() and not pixels.any()

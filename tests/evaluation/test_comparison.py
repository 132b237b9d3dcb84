import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import random_scene

from yolo3 import compare, evaluate
from yolo3.evaluation.comparison import bootstrap
from yolo3.evaluation.curves import SAMPLED_RECALLS
from yolo3.evaluation.resampled_totals import RunningTotal, Weights
from yolo3.evaluation.resampling import _levels_reached, resampled_ap


def repeated(side, drawn):
    rows = [np.flatnonzero(side.image_ids == image) for image in drawn]
    image_ids = np.repeat(np.arange(len(drawn)), [len(each) for each in rows])
    return replace(side[np.concatenate(rows)], image_ids=image_ids, images=[f"{n:03}" for n in range(len(drawn))])


@pytest.mark.parametrize("protocol", ["voc", "voc07", "coco"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("at_once", [1, 1 << 20])
def test_weights_equal_scoring_the_resample_anew(seed, protocol, at_once, monkeypatch):
    monkeypatch.setattr("yolo3.evaluation.resampling._WEIGHTS_AT_ONCE", at_once)
    monkeypatch.setattr("yolo3.evaluation.resampling._POINTS_AT_ONCE", at_once)
    random = np.random.default_rng(seed)
    truth, found = random_scene(seed, images=30)
    found = replace(found, scores=random.random(len(found)))
    found.boxes[::9, 2] = -1  # COCO's rules leave out a negative area
    draws = np.sort(random.integers(30, size=(3, 30)))
    weights = Weights(np.array([np.bincount(drawn, minlength=30) for drawn in draws], np.uint8).T)
    weights.per_byte = 4  # so that the totals have several blocks
    table = evaluate(truth, found, protocol=protocol).matches
    for resample, drawn in enumerate(draws):
        for name, anew in evaluate(repeated(truth, drawn), repeated(found, drawn), protocol=protocol).classes.items():
            assert resampled_ap(table, "abc".index(name), weights)[resample] == pytest.approx(anew.ap, abs=1e-12)


def test_a_class_that_is_never_found_or_not_drawn():
    truth, found = random_scene(0)
    table = evaluate(truth, found[found.class_ids > 0], protocol="coco").matches
    weights = np.ones((12, 2), np.uint8)
    weights[truth.image_ids[truth.class_ids == 0], 1] = 0
    np.testing.assert_array_equal(resampled_ap(table, 0, Weights(weights)), [0, np.nan])


def test_running_totals_equal_a_cumulative_sum():
    random = np.random.default_rng(0)
    values, images = random.integers(50, 52, (9, 3), np.uint8), random.integers(9, size=100)
    totals = RunningTotal(images, Weights(values)).of_first(np.arange(1, 101))
    assert np.array_equal(totals, values[images].cumsum(axis=0))


@pytest.mark.parametrize("protocol", ["voc07", "coco"])
def test_counting_recall_levels_equals_a_search(protocol):
    recalls = np.concatenate([np.arange(objects + 1) / objects for objects in range(1, 301)])
    expected = np.searchsorted(SAMPLED_RECALLS[protocol], recalls, side="right") - 1
    assert np.array_equal(_levels_reached(recalls, protocol), expected)


def test_real_differences_and_noise():
    truth, found = random_scene(0, images=80)
    whole, half, nearly = (evaluate(truth, found[np.arange(len(found)) % step > 0]) for step in (10**6, 2, 300))
    assert bootstrap(half, whole).map.verdict == "B is better"
    assert bootstrap(whole, half).map.verdict == "A is better"
    assert bootstrap(nearly, whole).map.verdict == "within noise"
    assert bootstrap(whole, whole).map[2:4] == (0, 0)
    assert bootstrap(half, whole, seed=1) == bootstrap(half, whole, seed=1) != bootstrap(half, whole, seed=2)


def test_a_large_set_gets_nearly_the_same_interval_from_fewer_resamples(monkeypatch):
    truth, found = random_scene(0, images=700)
    a, b = evaluate(truth, found[np.arange(len(found)) % 5 > 0]), evaluate(truth, found)
    plain = bootstrap(a, b)
    monkeypatch.setattr("yolo3.evaluation.comparison._MANY_OBJECTS", 1000)
    quick = bootstrap(a, b)
    assert (plain.resamples, quick.resamples, bootstrap(a, b, resamples=1000).map) == (1000, 200, plain.map)
    assert quick.map[2:4] == pytest.approx(plain.map[2:4], abs=0.1 * (plain.map.high - plain.map.low))


@pytest.mark.slow
def test_each_further_run_is_compared_with_the_first():
    truth, found = random_scene(0, images=80)
    half, nearly = (found[np.arange(len(found)) % step > 0] for step in (2, 300))
    three = compare(nearly, half, found, found, ground_truth=truth, json="three.json", output="three")
    assert [pair.map.verdict for pair in three.pairs] == ["A is better", "within noise", "within noise"]
    assert three.more[0].map[:5] == compare(nearly, found, ground_truth=truth).map[:5]
    assert json.loads(Path("three.json").read_text())["more"][1]["map"] == three.more[1].map.as_dict()
    assert compare(half, half, found, ground_truth=truth).more[0].map.verdict == "C is better"

from dataclasses import replace

import numpy as np
import pytest
from support import random_scene

from yolo3 import evaluate
from yolo3.evaluation.comparison import bootstrap, resampled_ap


def repeated(side, drawn):
    rows = [np.flatnonzero(side.image_ids == image) for image in drawn]
    image_ids = np.repeat(np.arange(len(drawn)), [len(each) for each in rows])
    return replace(side[np.concatenate(rows)], image_ids=image_ids, images=[f"{n:03}" for n in range(len(drawn))])


@pytest.mark.parametrize("protocol", ["voc", "voc07", "coco"])
@pytest.mark.parametrize("seed", range(4))
def test_weights_equal_scoring_the_resample_anew(seed, protocol):
    random = np.random.default_rng(seed)
    truth, found = random_scene(seed)
    found = replace(found, scores=random.random(len(found)))
    drawn = np.sort(random.integers(12, size=12))
    weights = np.bincount(drawn, minlength=12).astype(np.uint8)[:, None]
    table = evaluate(truth, found, protocol=protocol).matches
    for name, anew in evaluate(repeated(truth, drawn), repeated(found, drawn), protocol=protocol).classes.items():
        assert resampled_ap(table, "abc".index(name), weights)[0] == pytest.approx(anew.ap)


def test_real_differences_and_noise():
    truth, found = random_scene(0, images=80)
    whole, half, nearly = (evaluate(truth, found[np.arange(len(found)) % step > 0]) for step in (10**6, 2, 300))
    assert bootstrap(half, whole).map.verdict == "B is better"
    assert bootstrap(whole, half).map.verdict == "A is better"
    assert bootstrap(nearly, whole).map.verdict == "within noise"
    assert bootstrap(whole, whole).map[2:4] == (0, 0)
    assert bootstrap(half, whole, seed=1) == bootstrap(half, whole, seed=1) != bootstrap(half, whole, seed=2)

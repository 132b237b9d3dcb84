from pathlib import Path

import numpy as np
import pytest
from support import random_scene, table

from yolo3 import Yolo3Error, evaluate
from yolo3.evaluation.thresholds import PRESETS, Goal, pick_thresholds
from yolo3.io.thresholds_file import read_thresholds

BOX, FAR = [0, 0, 10, 10], [50, 50, 60, 60]


@pytest.mark.parametrize("seed", range(4))
def test_each_goal_gets_the_best_of_all_thresholds(seed):
    truth, found = random_scene(seed, images=20)
    options = [evaluate(truth, found, score=score).counts for score in np.unique(found.scores)]
    floor = np.median([each.precision for each in options])
    merits = {
        **{goal: lambda each, beta=goal.value: each.f_score(beta) for goal in PRESETS.values()},
        Goal("precision", floor): lambda each: each.tp * (each.precision >= floor),
        Goal("recall", 0.3): lambda each: each.precision * (each.recall >= 0.3),
        Goal("false-alarms", 1): lambda each: each.tp * (each.fp <= 20),
    }
    for goal, merit in merits.items():
        picked = pick_thresholds(evaluate(truth, found), goal)
        assert picked.goal_met and merit(picked.counts) == pytest.approx(max(map(merit, options)))
        assert evaluate(truth, found, thresholds=picked.thresholds).counts == picked.counts


def test_a_tie_cannot_be_split():
    truth = table([("x", "dog", BOX)])
    picked = pick_thresholds(
        evaluate(truth, table([("x", "dog", 0.5, BOX), ("x", "dog", 0.5, FAR)])), Goal("precision", 0.9)
    )
    assert (picked.goal_met, picked.counts.precision, picked.cross_validated) == (False, 0.5, None)


def test_a_rare_class_takes_the_shared_threshold():
    result = evaluate(*random_scene(0, images=30))
    fewest = min(result.classes, key=lambda name: result.classes[name].objects)
    picked = pick_thresholds(result, PRESETS["balanced"], True, min_objects=result.classes[fewest].objects + 1)
    assert picked.classes[fewest].too_few_objects and picked.classes[fewest].threshold == picked.thresholds.default


@pytest.mark.parametrize("min_objects", [1, 1000])
def test_the_classes_share_the_false_alarms(min_objects):
    result = evaluate(*random_scene(1, images=30))
    assert pick_thresholds(result, Goal("false-alarms", 0.5), True, min_objects).counts.fp <= 15


def test_cross_validation_holds_images_out():
    # The image with the lowest score is missed at the threshold that the other four give.
    truth, found = (
        table([(str(n), "dog", *score, BOX) for n in range(5) for score in [[0.5 + n / 10] * k]]) for k in (0, 1)
    )
    picked = pick_thresholds(evaluate(truth, found), PRESETS["balanced"])
    assert (picked.counts.tp, picked.cross_validated.tp, picked.cross_validated.fn) == (5, 4, 1)


def test_the_file_has_a_version_and_no_unknown_keys():
    for text, message in (('{"version": 99}', "newer"), ('{"version": 1, "default": 0.3, "clases": {}}', "clases")):
        Path("t.json").write_text(text)
        with pytest.raises(Yolo3Error, match=message):
            read_thresholds(Path("t.json"))

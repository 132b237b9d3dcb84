from dataclasses import replace

import msgspec
import numpy as np
import pytest
from support import iou

from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network
from yolo3.training.loss import CIOU_WEIGHT, yolo_loss
from yolo3.training.targets import SLOT, Kind, Slots


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cross_entropy(truth, logit):
    return -truth * np.log(sigmoid(logit)) - (1 - truth) * np.log(sigmoid(-logit))


def plain_loss(network, targets, predictions, box_loss):
    """One prediction at a time."""
    places = [
        (head, shape.stride, np.array([column, row]), np.array(head.anchors[anchor]))
        for head, shape in zip(network.heads, network.head_shapes, strict=True)
        for row in range(shape.height)
        for column in range(shape.width)
        for anchor in head.mask
    ]
    objects, total = [row for row in targets if row[6]], 0
    for slot, ((head, stride, cell, anchor), raw) in enumerate(zip(places, predictions, strict=True)):
        centre = (cell + head.scale_x_y * (sigmoid(raw[:2]) - 0.5) + 0.5) * stride
        size = anchor * np.exp(raw[2:4])
        box = np.r_[centre - size / 2, centre + size / 2]
        own = next((row for row in objects if row[SLOT] == slot), None)
        if own is None:
            in_crowd = any(
                row[6] == Kind.CROWD and (row[:2] < centre).all() and (centre < row[2:4]).all() for row in objects
            )
            if not in_crowd and all(iou(box, row[:4]) <= 0.5 for row in objects):
                total += cross_entropy(0, raw[4])
        elif own[6] == Kind.POSITIVE:
            total += cross_entropy(1, raw[4]) + cross_entropy(np.eye(head.classes)[int(own[4])], raw[5:]).sum()
            true_centre, true_size = (own[:2] + own[2:4]) / 2, own[2:4] - own[:2]
            if box_loss == "paper":
                within = (true_centre / stride - cell - 0.5) / head.scale_x_y + 0.5
                errors = cross_entropy(within, raw[:2]) + (np.log(true_size / anchor) - raw[2:4]) ** 2 / 2
                total += (2 - true_size.prod() / np.prod(network.size)) * errors.sum()
            else:
                around, overlap = np.maximum(box[2:], own[2:4]) - np.minimum(box[:2], own[:2]), iou(box, own[:4])
                aspect = 4 / np.pi**2 * (np.arctan2(*size) - np.arctan2(*true_size)) ** 2
                distance = ((centre - true_centre) ** 2).sum() / (around**2).sum()
                total += CIOU_WEIGHT * (1 - overlap + distance + aspect**2 / (1 - overlap + aspect))
    return total


@pytest.mark.parametrize("box_loss", ["ciou", "paper"])
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_equals_a_plain_loop(toy, seed, box_loss):
    network = replace(load_network(toy), size=(48, 64))
    network = network.with_heads([msgspec.structs.replace(head, scale_x_y=1 + seed / 10) for head in network.heads])
    slots, random, targets = Slots(network), np.random.default_rng(seed), []
    for count in (0, 3, 21):
        corners = random.uniform(0, 24, (count, 2))
        kinds = random.choice([Kind.POSITIVE] * 6 + [Kind.IGNORED, Kind.CROWD], count)
        objects = np.column_stack(
            [corners, corners + random.uniform(4, 24, (count, 2)), random.integers(3, size=count), kinds]
        )
        targets.append(slots.targets(objects, 32))
    predictions = random.normal(0, 0.7, (3, slots.starts[-1], 8)).astype(np.float32)
    ours = yolo_loss(slots, box_loss)(*map(keras.ops.convert_to_tensor, (np.stack(targets), predictions)))
    expected = [plain_loss(network, *pair, box_loss) for pair in zip(targets, predictions.astype(float), strict=True)]
    np.testing.assert_allclose(keras.ops.convert_to_numpy(ours), expected, rtol=1e-4)


def test_an_object_gets_its_best_free_anchor_in_the_cell_of_its_centre(toy):
    slots = Slots(load_network(toy))
    assigned = slots.assign(np.array([[28.0, 5, 52, 35], [28, 5, 52, 35], [1, 50, 9, 60]]))
    assert [slots.locate(slot) for slot in assigned] == [(0, 1, 2, 0), (0, 1, 2, 1), (1, 6, 0, 0)]


def test_huge_outputs_stay_finite(toy):
    slots = Slots(load_network(toy))
    targets = keras.ops.convert_to_tensor(slots.targets(np.array([[1.0, 1, 9, 9, 0, Kind.POSITIVE]]), 8)[None])
    for value in (-500.0, 500.0):
        assert np.isfinite(float(yolo_loss(slots)(targets, keras.ops.full((1, slots.starts[-1], 8), value))[0]))

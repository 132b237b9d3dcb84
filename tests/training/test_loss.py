from dataclasses import replace

import msgspec
import numpy as np
import pytest
from support import iou

from yolo3.models.heads.yolo import CIOU_WEIGHT
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network
from yolo3.training.loss import YoloLoss
from yolo3.training.targets import Kind, Objects, assign, make_targets

pytestmark = pytest.mark.slow


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cross_entropy(truth, logit):
    return -truth * np.log(sigmoid(logit)) - (1 - truth) * np.log(sigmoid(-logit))


def plain_loss(network, objects, outputs, box_loss):
    """One prediction at a time."""
    objects = objects.where(np.argsort(objects.kinds, kind="stable"))
    owners = {place: row for row, place in enumerate(zip(*assign(objects.boxes, network), strict=True))}
    crowds, terms = objects.boxes[objects.kinds == Kind.CROWD], {"box": 0, "objectness": 0, "class": 0}
    for number, (head, shape) in enumerate(zip(network.heads, network.head_shapes, strict=True)):
        for slot, (row, column, place) in enumerate(np.ndindex(shape.height, shape.width, len(head.mask))):
            raw = outputs[number][row, column].reshape(len(head.mask), -1)[place].astype(float)
            cell, anchor = np.array([column, row]), np.array(head.anchors[head.mask[place]])
            centre = (cell + head.scale_x_y * (sigmoid(raw[:2]) - 0.5) + 0.5) * shape.stride
            size = anchor * np.exp(raw[2:4])
            box = np.r_[centre - size / 2, centre + size / 2]
            owner = owners.get((number, slot))
            if owner is None or objects.kinds[owner] == Kind.CROWD:
                in_crowd = any((crowd[:2] < centre).all() and (centre < crowd[2:]).all() for crowd in crowds)
                if not in_crowd and all(iou(box, other) <= 0.5 for other in objects.boxes):
                    terms["objectness"] += cross_entropy(0, raw[4])
            elif objects.kinds[owner] == Kind.POSITIVE:
                own = objects.boxes[owner]
                terms["objectness"] += cross_entropy(1, raw[4])
                terms["class"] += cross_entropy(np.eye(head.classes)[objects.class_ids[owner]], raw[5:]).sum()
                true_centre, true_size = (own[:2] + own[2:]) / 2, own[2:] - own[:2]
                if box_loss == "paper":
                    within = (true_centre / shape.stride - cell - 0.5) / head.scale_x_y + 0.5
                    errors = cross_entropy(within, raw[:2]) + (np.log(true_size / anchor) - raw[2:4]) ** 2 / 2
                    terms["box"] += (2 - true_size.prod() / np.prod(network.size)) * errors.sum()
                else:
                    around, overlap = np.maximum(box[2:], own[2:]) - np.minimum(box[:2], own[:2]), iou(box, own)
                    aspect = 4 / np.pi**2 * (np.arctan2(*size) - np.arctan2(*true_size)) ** 2
                    distance = ((centre - true_centre) ** 2).sum() / (around**2).sum()
                    terms["box"] += CIOU_WEIGHT * (1 - overlap + distance + aspect**2 / (1 - overlap + aspect))
    return terms


def batch_of(network, images):
    return [np.stack(head) for head in zip(*(make_targets(objects, network, 32) for objects in images), strict=True)]


@pytest.mark.parametrize("box_loss", ["ciou", "paper"])
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_equals_a_plain_loop(toy, seed, box_loss):
    network = load_network(toy)
    network = network.with_heads([msgspec.structs.replace(head, scale_x_y=1 + seed / 10) for head in network.heads])
    loss, network = YoloLoss(network, box_loss), replace(network, size=(48, 64))  # a canvas of another size
    random, images = np.random.default_rng(seed), []
    for count in (0, 3, 21):
        corners = random.uniform(0, 24, (count, 2))
        boxes = np.hstack([corners, corners + random.uniform(4, 24, (count, 2))])
        kinds = random.choice([Kind.POSITIVE] * 6 + [Kind.IGNORED, Kind.CROWD], count)
        images.append(Objects(boxes, random.integers(3, size=count), kinds))
    targets = batch_of(network, images)
    outputs = [random.normal(0, 0.7, (3, *shape[1:3], 16)).astype(np.float32) for shape in network.head_shapes]
    expected = [plain_loss(network, images[i], [raw[i] for raw in outputs], box_loss) for i in range(3)]

    for name, values in loss.terms(targets, outputs).items():
        np.testing.assert_allclose(keras.ops.convert_to_numpy(values), [each[name] for each in expected], rtol=1e-4)
    total = pytest.approx(np.mean([sum(each.values()) for each in expected]), rel=1e-4)
    assert float(loss(targets, outputs)) == total
    assert sum(float(loss(*head)) for head in zip(targets, outputs, strict=True)) == total  # as Keras calls it
    assert float(YoloLoss.from_config(loss.get_config())(targets, outputs)) == total


def test_an_object_gets_its_best_free_anchor_in_the_cell_of_its_centre(toy):
    network = load_network(toy)
    heads, slots = assign(np.array([[28.0, 5, 52, 35], [28, 5, 52, 35], [1, 50, 9, 60]]), network)
    places = [network.heads[h].locate(slot, network.head_shapes[h]) for h, slot in zip(heads, slots, strict=True)]
    assert (heads.tolist(), places) == ([0, 0, 1], [(1, 2, 2), (1, 2, 3), (6, 0, 0)])


def test_huge_outputs_stay_finite(toy):
    network = load_network(toy)
    targets = batch_of(network, [Objects(np.array([[1.0, 1, 9, 9]]), np.array([0]), np.array([Kind.POSITIVE]))])
    for value in (-500.0, 500.0):
        outputs = [np.full((1, *shape[1:3], 16), value, np.float32) for shape in network.head_shapes]
        assert np.isfinite(float(YoloLoss(network)(targets, outputs)))

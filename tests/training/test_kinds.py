"""Each kind of head learns."""

from pathlib import Path

import numpy as np
import pytest
from kinds import ALL_KINDS, KINDS
from support import assert_same_in_darknet, draw_squares, iou, write_model

from yolo3 import YOLO, Batches, YoloLoss, evaluate, load_dataset, load_model, train
from yolo3.io.images import load_pixels
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import load_network
from yolo3.training import run_callbacks
from yolo3.training.targets import Kind, Objects, make_targets

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("kind", "box_loss"), [*((kind, "ciou") for kind in KINDS), ("new_coords", "paper"), ("gaussian", "paper")]
)
def test_it_overfits_a_few_images(kind, box_loss):
    draw_squares(images=4)
    Path("net.cfg").write_text(KINDS[kind])
    data = load_dataset("set")
    model = load_model("net.cfg", new_classes=data.class_names)
    schedule = keras.optimizers.schedules.CosineDecay(5e-3, 250)
    model.compile(keras.optimizers.Adam(schedule), YoloLoss(model, box_loss))
    batch = Batches(data, model, 4, training=False)[0]
    for _ in range(250):
        model.train_on_batch(*batch)

    found = {str(image): YOLO(model).detect(f"set/{image}.png", 0.5) for image in range(4)}
    assert [len(each) for each in found.values()] == [1] * 4
    assert evaluate("set", found, iou=0.8).map == 1


@pytest.mark.parametrize("kind", ["detection", "region"])
def test_a_model_that_we_trained_gives_the_same_boxes_in_darknet(kind):
    draw_squares(images=120)
    Path("net.cfg").write_text(KINDS[kind])
    result = train("set", "net.cfg", epochs=14, batch_size=4, learning_rate=0.005, no_mosaic=True)
    assert result.best_epoch.map > 0.7
    assert_same_in_darknet(result.best, np.stack([load_pixels(f"set/{image}.png") for image in range(4)]))


def test_yolov1_is_fine_tuned_and_resumed(monkeypatch):
    draw_squares()
    weights = write_model(Path(), ALL_KINDS["rare detection"])
    settings = {"epochs": 3, "frozen_epochs": 1}
    whole, publish = train("set", weights, output="whole", **settings), run_callbacks.publish

    def stop_in_the_second_epoch(network, history, *rest):
        if len(history) == 2:
            raise KeyboardInterrupt
        return publish(network, history, *rest)

    monkeypatch.setattr(run_callbacks, "publish", stop_in_the_second_epoch)
    with pytest.raises(KeyboardInterrupt):
        train("set", weights, **settings)
    resumed = train("set", weights, resume=True, **settings)
    for ours, theirs in zip(load_network(resumed.last).weights, load_network(whole.last).weights, strict=True):
        np.testing.assert_allclose(ours.kernel, theirs.kernel, atol=1e-5)


def papers_loss(raw, boxes, class_ids):
    """Equation 3 of Redmon et al. (2016), one cell at a time, for a 4x4 grid over 64 pixels."""
    total = 0
    for row, column in np.ndindex(4, 4):
        classes, confidences, predicted = (
            raw[row, column, :2],
            raw[row, column, 2:4],
            raw[row, column, 4:].reshape(2, 4),
        )
        total += 0.5 * (confidences**2).sum()
        inside = [n for n, box in enumerate(boxes) if tuple((box[:2] + box[2:]) // 32) == (column, row)]
        if not inside:
            continue
        box, cell = boxes[inside[0]], np.array([column, row])
        centres, sizes = (predicted[:, :2] + cell) * 16, predicted[:, 2:] ** 2 * 64
        overlaps = [
            iou(np.r_[centre - size / 2, centre + size / 2], box) for centre, size in zip(centres, sizes, strict=True)
        ]
        best = np.argmax(overlaps)
        target = np.r_[(box[:2] + box[2:]) / 32 - cell, np.sqrt((box[2:] - box[:2]) / 64)]
        total += 5 * ((predicted[best] - target) ** 2).sum() + ((classes - np.eye(2)[class_ids[inside[0]]]) ** 2).sum()
        total += (confidences[best] - overlaps[best]) ** 2 - 0.5 * confidences[best] ** 2
    return total


@pytest.mark.parametrize("count", [0, 3, 20])
def test_the_loss_of_yolov1_is_the_papers(count):
    network, random = load_network(write_model(Path(), KINDS["detection"])), np.random.default_rng(count)
    corners = random.uniform(0, 34, (count, 2))
    boxes, class_ids = (
        np.hstack([corners, corners + random.uniform(16, 30, (count, 2))]),
        random.integers(2, size=count),
    )
    (targets,) = make_targets(Objects(boxes, class_ids, np.full(count, Kind.POSITIVE)), network, 24)
    raw = random.uniform(0.3, 0.7, (4, 4, 12)).astype(np.float32)
    assert float(YoloLoss(network)(targets[None], raw[None])) == pytest.approx(papers_loss(raw, boxes, class_ids), 1e-4)

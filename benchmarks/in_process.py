"""The measurements that need a warm process: in_process.py NAME ARGUMENTS. Each prints one line of JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from yolo3 import YOLO, evaluate, load_dataset
from yolo3.inference.engines.batching import in_batches
from yolo3.io.images import load_image
from yolo3.models.keras.onednn import choose_kernels
from yolo3.structures.boxes import to_voc_pixels

_SCORE_TOLERANCE = 0.02


def seconds(function: Callable[[], object], rounds: int = 1) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def one_call(model: str, image: str) -> dict[str, float]:
    yolo = YOLO(model)
    yolo.detect(image)
    return {"seconds": seconds(lambda: yolo.detect(image), 15)}


def network_alone(model: str, images: str, count: str) -> dict[str, float]:
    return {"rate": _rate_meter(model, images, int(count))()}


def networks_in_turns(images: str, *models: str) -> dict[str, float]:
    meters = [_rate_meter(model, images, 100) for model in models]
    return dict(zip(models, np.median([[meter() for meter in meters] for _ in range(11)], axis=0), strict=True))


def _rate_meter(model: str, images: str, count: int) -> Callable[[], float]:
    """Images a second on canvases that are ready, in the batches and on the threads that `detect` uses."""
    yolo = YOLO(model, model_image_size=416, many_images=True)
    engine, nothing = yolo.engine, np.ones(len(yolo.class_names))
    paths = sorted(Path(images).iterdir())[:count]
    canvases = [engine.prepare(load_image(path), yolo.network)[0] for path in paths]

    def run(some: list[np.ndarray]) -> None:
        if engine.batch_size == 1:
            list(yolo.map(lambda canvas: engine.look([canvas], nothing), some))
        else:
            list(
                in_batches(((0, [each]) for each in some), lambda batch: engine.look(batch, nothing), engine.batch_size)
            )

    run(list({canvas.shape: canvas for canvas in canvases}.values()))
    return lambda: len(canvases) / seconds(lambda: run(canvases))


def batch_fill(images: str, tile: str) -> dict[str, object]:
    """The GPU engine's own batches, with a step that finds nothing in the place of its graph."""
    from yolo3.inference.engines.keras_engine import KerasEngine
    from yolo3.models.keras import backends

    batches = []

    def predict(engine: KerasEngine, step: object, batch: np.ndarray) -> list[np.ndarray]:
        batches.append(batch.any(axis=(1, 2, 3)))
        return [np.zeros((len(batch), 1, 4)), np.zeros((len(batch), 1)), np.zeros((len(batch), 1), int)]

    backends.has_gpu, KerasEngine._predict = lambda: True, predict
    YOLO("starter", size=416, engine="keras", many_images=True, tile=int(tile) or None).detect(
        sorted(Path(images).iterdir())
    )
    return {"canvases": int(np.sum(batches)), "batches": len(batches), "fill": f"{np.mean(batches):.1%}"}


def coco_in_memory(folder: str) -> dict[str, float]:
    import hotcoco

    from yolo3.datasets.formats import coco_results

    labels, results = Path(folder, "gt.json"), Path(folder, "detections.json")
    ours = load_dataset(labels), coco_results.read(results)
    truth = hotcoco.COCO(str(labels))
    found = truth.load_res(str(results))

    def theirs() -> None:
        evaluation = hotcoco.COCOeval(truth, found, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()

    rounds = [(seconds(lambda: evaluate(*ours).coco), seconds(theirs)) for _ in range(9)]
    return dict(zip(("yolo3", "hotcoco"), np.median(rounds, axis=0), strict=True))


def training_step(model: str, data: str, precision: str) -> dict[str, float]:
    """One step of `train`'s last stage. It leaves its model and its batch for the peer."""
    choose_kernels(has_only_larger_batches=True)
    from yolo3 import Batches, YoloLoss, export
    from yolo3.models.start import load_source, starting_point
    from yolo3.training.devices import Devices
    from yolo3.training.finetuning import make_optimiser, set_trainable
    from yolo3.training.plan import Plan

    devices, labels = Devices(precision), load_dataset(data)["train"]
    start = starting_point(load_source(model), labels.class_names)
    trained = devices.build(start.network)
    images, targets = Batches(labels, trained)[0]
    np.savez("batch.npz", images, *targets)
    export(start.network, "start.keras", force=True)
    stage = Plan().stages(len(labels), loaded=True)[-1]
    set_trainable(trained, start, stage, freeze=0)
    devices.compile(trained, lambda: make_optimiser(trained, start, stage, 100, 1e-6), YoloLoss(trained))
    seconds(lambda: trained.train_on_batch(images, targets), 3)
    return {"step": seconds(lambda: trained.train_on_batch(images, targets), 20)}


def parity_of_run(model: str, images: str, run: str, on_gpu: str, score: str) -> dict[str, float]:
    """How many of the boxes that a run wrote OpenVINO gives too on the same canvases, and the other way round."""
    from yolo3.inference.engines.keras_engine import GPU_SIDES

    reference, matched, score = YOLO(model, engine="openvino", precision="float32"), [], float(score)
    reference.engine.short_sides = GPU_SIDES if on_gpu == "True" else None
    for path in sorted(Path(images).iterdir())[:64]:
        rows = [line.split()[1:] for line in Path(run, f"detections/{path.stem}.txt").read_text().splitlines()]
        written = np.array(rows, float).reshape(-1, 5)
        found = reference.detect(path, score - _SCORE_TOLERANCE)
        expected = np.column_stack([found.scores, to_voc_pixels(found.boxes)])
        is_near = (np.abs(written[:, None] - expected) < [_SCORE_TOLERANCE, 3, 3, 3, 3]).all(axis=2)
        matched += [*is_near.any(axis=1), *is_near.any(axis=0)[found.scores > score + _SCORE_TOLERANCE]]
    return {"boxes": len(matched), "matched": float(np.mean(matched or [0]))}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

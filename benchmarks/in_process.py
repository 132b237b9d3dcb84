"""The measurements that need a warm process: in_process.py NAME ARGUMENTS. Each prints one line of JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from yolo3 import YOLO, evaluate, load_dataset
from yolo3.inference.letterbox import prepare
from yolo3.io.images import load_image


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


def network_alone(model: str, images: str) -> dict[str, float]:
    """Images a second on canvases that are ready, with as many threads as `detect` uses."""
    yolo = YOLO(model, model_image_size=416, many_images=True)
    canvases = [
        prepare(load_image(path), yolo.network, yolo.engine.short_sides)[0] for path in sorted(Path(images).iterdir())
    ]

    def run(some: list[np.ndarray]) -> None:
        for _ in yolo.map(lambda canvas: yolo.engine.cells(canvas, np.inf), some):
            pass

    run(list({canvas.shape: canvas for canvas in canvases}.values()))
    return {"rate": len(canvases) / seconds(lambda: run(canvases))}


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


def training_step(model: str, data: str) -> dict[str, float]:
    """One step of `train`'s last stage, and the making of one batch."""
    from yolo3 import Batches, YoloLoss, load_dataset, load_model
    from yolo3.models.start import load_source, starting_point
    from yolo3.training.devices import tune_for_the_cpu
    from yolo3.training.finetuning import make_optimiser, set_trainable
    from yolo3.training.plan import Plan

    tune_for_the_cpu()
    labels = load_dataset(data)
    start = starting_point(load_source(model), labels.class_names)
    trained = load_model(start.network)
    batches = Batches(labels, trained)
    making = seconds(lambda: [batches[index % len(batches)] for index in range(20)]) / 20
    stage = Plan().stages(len(labels), loaded=True)[-1]
    set_trainable(trained, start, stage, freeze=0)
    trained.compile(make_optimiser(trained, start, stage, len(batches), 1e-4), YoloLoss(trained))
    batch = batches[0]
    trained.train_on_batch(*batch)
    return {"step": seconds(lambda: trained.train_on_batch(*batch), 5), "batch": making}


def engine_parity(model: str, images: str) -> dict[str, float]:
    """The largest difference of a head's probability between the Keras engine and OpenVINO in float32."""
    reference = YOLO(model, model_image_size=416, engine="openvino", precision="float32")
    batch = prepare(load_image(min(Path(images).iterdir())), reference.network)[0][None]
    differences = {}
    for precision in ("auto", "float32"):
        engine = YOLO(model, model_image_size=416, engine="keras", precision=precision).engine
        pairs = zip(engine.run(batch), reference.engine.run(batch), strict=True)
        differences[precision] = max(float(np.abs(np.tanh(a / 2) - np.tanh(b / 2)).max() / 2) for a, b in pairs)
    return differences


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

"""A client of an exported tiny model: deploy.py RUNTIME NMS_MODEL RAW_MODEL IMAGES MIN_SCORE

It prints the milliseconds from an image's pixels to its final boxes: through the file with NMS inside, and through the
raw heads with NumPy decoding and OpenCV's NMS. The two take turns, ten images at a time.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from detect import SIZE, decode, suppress


def load(runtime: str, path: str) -> Callable[[np.ndarray], dict]:
    if runtime == "onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or one session slows the other
        session = onnxruntime.InferenceSession(path, options)
        names = [output.name for output in session.get_outputs()]
        return lambda image: dict(zip(names, session.run(names, {"image": image}), strict=True))
    if runtime == "litert":
        from ai_edge_litert.interpreter import Interpreter

        runner = Interpreter(path, num_threads=2).get_signature_runner()
        return lambda image: runner(image=image)
    import tensorflow as tf

    model = tf.saved_model.load(path)
    return lambda image: {key: each.numpy() for key, each in model.signatures["serving_default"](image=image).items()}


def letterbox(pixels: np.ndarray, square: bool) -> tuple[np.ndarray, float, np.ndarray]:
    """Padded as the file with NMS pads, so that both run the same arithmetic in the network."""
    scale = SIZE / max(pixels.shape[:2])
    height, width = (round(side * scale) for side in pixels.shape[:2])
    rows, columns = (SIZE, SIZE) if square else (height + -height % 32, width + -width % 32)
    left, top = (columns - width) // 2, (rows - height) // 2
    canvas = np.full((rows, columns, 3), 128, np.uint8)
    canvas[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
    return canvas, scale, np.array([left, top, left, top])


def main(runtime: str, nms_model: str, raw_model: str, images: Path, min_score: float) -> None:
    with_nms, raw = load(runtime, nms_model), load(runtime, raw_model)

    def inside(pixels: np.ndarray) -> np.ndarray:
        canvas, scale, offset = letterbox(pixels, square=True) if runtime == "litert" else (pixels, 1, 0)
        found = with_nms(canvas[None])
        return (found["boxes"][0, : found["count"][0]] - offset) / scale

    def by_hand(pixels: np.ndarray) -> np.ndarray:
        canvas, scale, offset = letterbox(pixels, square=runtime == "litert")
        heads = raw(cv2.dnn.blobFromImage(canvas, 1 / 255) if runtime == "onnx" else canvas[None] / np.float32(255))
        boxes, scores = decode([heads["head_0"], heads["head_1"]], "tiny", min_score, len(canvas))
        return (suppress(boxes, scores, min_score)[0] - offset) / scale

    loaded = [cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB) for path in sorted(images.iterdir())]
    times: dict[Callable, list[float]] = {inside: [], by_hand: []}
    counts = dict.fromkeys(times, 0)
    for start in range(0, len(loaded), 10):
        for way in times:
            way(loaded[start])  # wakes its threads, and lets the other's fall asleep
            for pixels in loaded[start : start + 10]:
                started = time.perf_counter()
                counts[way] += len(way(pixels))
                times[way].append(1000 * (time.perf_counter() - started))
    print(json.dumps({way.__name__: [statistics.median(times[way]), counts[way] / len(loaded)] for way in times}))


if __name__ == "__main__":
    main(*sys.argv[1:4], Path(sys.argv[4]), float(sys.argv[5]))

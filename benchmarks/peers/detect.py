"""The loop that a competent user would write: detect.py ENGINE MODEL KIND IMAGES OUTPUT MIN_SCORE

A square input, the engine's defaults, vectorised decoding that rejects by objectness first, and txt files out.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

SIZE = 416
ANCHORS = {
    "tiny": [[(81, 82), (135, 169), (344, 319)], [(23, 27), (37, 58), (81, 82)]],
    "yolov3": [[(116, 90), (156, 198), (373, 326)], [(30, 61), (62, 45), (59, 119)], [(10, 13), (16, 30), (33, 23)]],
    "yolov2-tiny": [
        32
        * np.array(
            [(0.57273, 0.677385), (1.87446, 2.06253), (3.33843, 5.47434), (7.88282, 3.52778), (9.77052, 9.16828)]
        )
    ],
}
ANCHORS["trained-tiny"] = [ANCHORS["tiny"][0], [(10, 14), (23, 27), (37, 58)]]
ANCHORS["yolov7-tiny"] = ANCHORS["yolov3"][::-1]
NAMES = (Path(__file__).parents[2] / "model_data/coco_classes.txt").read_text().replace(" ", "_").split()


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-values))


def softmax(values: np.ndarray) -> np.ndarray:
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def decode(heads: list[np.ndarray], kind: str, min_score: float, height: int = SIZE) -> tuple[np.ndarray, np.ndarray]:
    """Centre and size in input pixels, and every class's score."""
    boxes, scores = [], []
    for raw, own in zip(heads, ANCHORS[kind], strict=True):
        cells = raw.reshape(*raw.shape[1:3], len(own), -1)
        row, column, anchor = np.nonzero(cells[..., 4] > np.log(min_score / (1 - min_score)))
        kept = cells[row, column, anchor]
        if kind == "yolov7-tiny":
            in_cell, sizes = 2 * sigmoid(kept[:, :2]) - 0.5, (2 * sigmoid(kept[:, 2:4])) ** 2
        else:
            in_cell, sizes = sigmoid(kept[:, :2]), np.exp(kept[:, 2:4])
        centres = (in_cell + np.column_stack([column, row])) * height / len(cells)
        boxes.append(np.hstack([centres, sizes * np.array(own)[anchor]]))
        scores.append(sigmoid(kept[:, 4:5]) * (softmax if kind == "yolov2-tiny" else sigmoid)(kept[:, 5:]))
    return np.concatenate(boxes), np.concatenate(scores)


def suppress(boxes: np.ndarray, scores: np.ndarray, min_score: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Corners, scores and classes."""
    rows, classes = np.nonzero(scores > min_score)
    xywh, scores = np.hstack([boxes[rows, :2] - boxes[rows, 2:] / 2, boxes[rows, 2:]]), scores[rows, classes]
    kept = np.array(cv2.dnn.NMSBoxesBatched(xywh, scores, classes, min_score, 0.45) if len(rows) else [], int)
    corners = np.hstack([xywh[kept, :2], xywh[kept, :2] + xywh[kept, 2:]])
    return corners, scores[kept], classes[kept]


def load(engine: str, model: str, kind: str, min_score: float) -> Callable:
    if engine == "onnxruntime":
        import onnxruntime

        session = onnxruntime.InferenceSession(model)
        return lambda blob: decode(session.run(None, {"image": blob}), kind, min_score)
    if engine == "openvino":
        sys.modules["openvino.tools.ovc"] = None  # it would send a usage event
        import openvino

        compiled = openvino.Core().compile_model(model, "CPU")
        return lambda blob: decode(list(compiled(blob).values()), kind, min_score)
    net = cv2.dnn.readNetFromDarknet(str(Path(model).with_suffix(".cfg")), model)

    def forward(blob: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        net.setInput(blob)
        rows = np.concatenate(net.forward(net.getUnconnectedOutLayersNames()))
        rows = rows[rows[:, 4] > min_score]
        return rows[:, :4] * SIZE, rows[:, 5:]

    return forward


def letterbox(image: np.ndarray | Path) -> tuple[np.ndarray, float, tuple[int, int]]:
    image = cv2.imread(str(image)) if isinstance(image, Path) else image
    scale = SIZE / max(image.shape[:2])
    height, width = (round(side * scale) for side in image.shape[:2])
    left, top = (SIZE - width) // 2, (SIZE - height) // 2
    canvas = np.full((SIZE, SIZE, 3), 128, np.uint8)
    canvas[top : top + height, left : left + width] = cv2.resize(image, (width, height))
    return canvas, scale, (left, top)


def stretch(path: Path) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    image = cv2.imread(str(path))
    return cv2.resize(image, (SIZE, SIZE)), SIZE / np.array(image.shape[1::-1]), (0, 0)


def write(
    path: Path, corners: np.ndarray, scores: np.ndarray, classes: np.ndarray, scale: float | np.ndarray, offset: tuple
) -> None:
    limit = (SIZE - 2 * np.array(offset)) / scale
    corners = np.clip((corners.reshape(-1, 2, 2) - offset) / scale, 0, limit).reshape(-1, 4)
    rows = zip(classes.tolist(), scores.tolist(), corners.tolist(), strict=True)
    path.write_text(
        "".join(f"{NAMES[c]} {s:.6f} {b[0] + 1:.2f} {b[1] + 1:.2f} {b[2]:.2f} {b[3]:.2f}\n" for c, s, b in rows)
    )


def main(engine: str, model: str, kind: str, images: Path, output: Path, min_score: float) -> None:
    network = load(engine, model, kind, min_score)
    output.mkdir(exist_ok=True)
    for path in sorted(images.iterdir()):
        canvas, scale, offset = stretch(path) if kind == "yolov7-tiny" else letterbox(path)
        boxes, scores = network(cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True))
        write(output / f"{path.stem}.txt", *suppress(boxes, scores, min_score), scale, offset)


if __name__ == "__main__":
    main(*sys.argv[1:4], Path(sys.argv[4]), Path(sys.argv[5]), float(sys.argv[6]))

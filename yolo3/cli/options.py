"""The options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from yolo3.datasets.formats import DETECTION_FORMATS, LABEL_FORMATS
from yolo3.errors import Yolo3Error

_DEFAULT_MODEL = "model_data/yolo.keras or yolo.h5 if there is one, else yolov3, else starter"


def input_size(text: str) -> tuple[int, int]:
    """'416' or '640x384', as (height, width)."""
    width, _, height = text.lower().partition("x")
    return int(height or width), int(width)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise ValueError(text)
    return int(text)


def add_force(parser: Any) -> None:
    parser.add_argument("--force", action="store_true", help="also replace files that cannot be made again")


def add_encoding(parser: Any) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", metavar="NAME", help="of text files, such as gbk (default: utf-8)"
    )


def add_network_overrides(parser: Any) -> None:
    parser.add_argument("--classes", type=Path, metavar="FILE", help="class names, one a line")
    parser.add_argument("--anchors", type=Path, metavar="FILE", help="anchors as width,height pairs")
    parser.add_argument("--size", type=input_size, metavar="N", help="input size, N or WxH (default: the model's)")
    parser.add_argument("--resize", choices=("letterbox", "stretch"), help="default: the model's")
    add_encoding(parser)


def add_model_source(parser: ArgumentParser, default: str | None = _DEFAULT_MODEL, also: str = "") -> Any:
    """Without a `default`, the model must be given."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        metavar="NAME|FILE",
        required=not default,
        help=f"yolov3, yolov3-tiny, yolov3-spp, yolov4, yolov4-tiny, yolov7-tiny, starter,"
        f" or a .keras, .h5, .weights or exported file{also}" + (f" (default: {default})" if default else ""),
    )
    group.add_argument("--cfg", type=Path, metavar="FILE", help="the Darknet cfg of a .weights file")
    add_network_overrides(group)
    return group


def add_precision(parser: Any) -> None:
    parser.add_argument("--precision", choices=("auto", "float32"), default="auto", help="auto: 16 bits where faster")


def add_model(parser: ArgumentParser) -> Any:
    group = add_model_source(parser)
    group.add_argument("--engine", choices=("auto", "keras", "openvino"), default="auto", help="auto: keras on a GPU")
    add_precision(group)
    group.add_argument(
        "--score", type=float, default=0.3, help="the lowest score that is drawn and counted (default: 0.3)"
    )
    group.add_argument("--iou", type=float, default=0.45, help="NMS drops boxes that overlap more (default: 0.45)")
    return group


def add_graph_options(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group("what the graph holds")
    group.add_argument("--decode", action="store_true", help="give boxes and scores, not raw heads")
    group.add_argument("--nms", action="store_true", help="take a uint8 image, and give its final boxes")
    group.add_argument("--score", type=float, default=0.3, help="with --nms: the lowest that is kept (default: 0.3)")
    group.add_argument("--iou", type=float, default=0.45, help="with --nms: the most overlap (default: 0.45)")
    group.add_argument("--max-detections", type=int, default=300, metavar="N", help="with --nms (default: 300)")
    group.add_argument("--thresholds", type=Path, metavar="FILE", help="with --nms: replaces --score")
    group.add_argument(
        "--fixed-size", action="store_true", help="take one image of exactly --size, as LiteRT always does"
    )
    return group


def add_split(parser: Any, purpose: str) -> None:
    parser.add_argument("--split", type=Path, metavar="NAME|FILE", help=f"{purpose}: train, val, test or a list")


def add_label_format(parser: Any, *flags: str, dest: str = "data_format") -> None:
    parser.add_argument(
        *flags,
        dest=dest,
        choices=LABEL_FORMATS,
        metavar="FORMAT",
        help=f"where the files are ambiguous: {', '.join(LABEL_FORMATS)}",
    )


def add_label_reading(parser: Any) -> None:
    parser.add_argument("--images", type=Path, metavar="DIR", help="the images (default: found near the labels)")
    parser.add_argument("--classes", type=Path, metavar="FILE", help="names for classes that are given as numbers")
    parser.add_argument("--box-format", choices=("xyxy", "xywh"), default="xyxy", help="of txt files (default: xyxy)")
    add_encoding(parser)


def add_labelled_data(parser: Any, required: bool = True) -> None:
    """For the commands that need labels together with their images."""
    parser.add_argument(
        "--data",
        "--ground-truth",
        type=Path,
        required=required,
        metavar="PATH",
        help="a data.yaml, a folder or a file of labels, in any format",
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="their images (default: found near the labels)")
    add_split(parser, "only these images")
    add_label_format(parser, "--data-format", "--ground-truth-format")


def add_training_data(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("data")
    add_labelled_data(group)
    group.add_argument(
        "--val-split", type=Path, metavar="NAME|PATH", help="a split, or other labels (default: val, else a tenth)"
    )


def add_fitting(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group("training")
    group.add_argument("--batch-size", type=int, default=8, metavar="N", help="on each device (default: 8)")
    group.add_argument("--learning-rate", type=float, default=2e-3, metavar="X", help="the peak (default: 0.002)")
    group.add_argument("--no-flip", action="store_true", help="where left and right matter, as in text")
    group.add_argument("--seed", type=seed, default=0, help="of the split, any new weights and the augmentation")
    add_precision(group)
    return group


def add_run_output(parser: ArgumentParser, default: str, unit: str) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--output", type=Path, default=Path(default), metavar="DIR", help=f"default: {default}")
    add_force(group)
    group.add_argument("--resume", action="store_true", help=f"go on after the last finished {unit}")


def add_scoring(parser: ArgumentParser, with_detections: bool = True) -> None:
    group = parser.add_argument_group("input")
    group.add_argument("--ground-truth", type=Path, metavar="PATH", help="the labels (default: near the run's images)")
    if with_detections:
        group.add_argument("--detections", type=Path, metavar="PATH", help="default: result/, else Cartucho's input/")
    add_split(group, "score only these images")
    group.add_argument(
        "--include-training", action="store_true", help="also score images that the model was trained on"
    )
    add_label_reading(group)
    add_label_format(group, "--ground-truth-format", dest="ground_truth_format")
    group.add_argument("--detections-format", choices=DETECTION_FORMATS, help="likewise")

    group = parser.add_argument_group("rules")
    group.add_argument("--protocol", choices=("voc", "voc07", "coco"), help="default: coco for COCO labels, else voc")
    group.add_argument("--iou", type=float, default=0.5, help="the overlap that a TP needs (default: 0.5)")
    group.add_argument(
        "--set-class-iou", dest="class_iou", nargs="+", default=[], metavar="CLASS IOU", help="another IoU for a class"
    )
    group.add_argument("-i", "--ignore", nargs="+", default=[], metavar="CLASS", help="classes to leave out")
    group.add_argument(
        "--max-detections",
        type=int,
        default=100,
        metavar="N",
        help="COCO's cap for each image and class (default: 100)",
    )


def keywords(arguments: Namespace, *left_out: str) -> dict[str, Any]:
    """The options as the keywords of the command's function, without those that only steer the printing."""
    given = {
        name: value for name, value in vars(arguments).items() if name not in ("command", "action", "run", *left_out)
    }
    if "class_iou" in given:
        given["class_iou"] = _class_ious(given["class_iou"])
    return given


def _class_ious(words: list[str]) -> dict[str, float]:
    try:
        return dict(zip(words[::2], map(float, words[1::2]), strict=True))
    except ValueError as error:
        raise Yolo3Error("--set-class-iou takes pairs of a class and an IoU, such as: person 0.7 dog 0.6") from error

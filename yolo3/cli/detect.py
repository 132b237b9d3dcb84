import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_model, add_split, keywords
from yolo3.cli.printing import print_counts
from yolo3.errors import counted, listed
from yolo3.models.keras.gpus import gpu_models, hide_gpus_after

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    inputs = parser.add_argument_group("input")
    source = inputs.add_mutually_exclusive_group(required=True)
    source.add_argument("--images", type=Path, metavar="PATH", help="a folder, an image, a list, or a data.yaml")
    source.add_argument("--video", metavar="PATH|CAMERA", help="a file, a camera's number or a stream's address")
    add_split(inputs, "only these images of a data set")
    group = add_model(parser)
    group.add_argument("--only", nargs="+", metavar="CLASS", help="keep just these classes")
    group.add_argument("--ignore-exif", action="store_true", help="do not turn images upright")
    group.add_argument(
        "--tile",
        type=int,
        nargs="?",
        const=640,
        metavar="SIDE",
        help="also search overlapping tiles (default: 640 pixels)",
    )
    group = parser.add_argument_group("output")
    group.add_argument("--output", type=Path, default=Path("result"), metavar="DIR", help="default: result")
    group.add_argument("--format", choices=("txt", "voc", "coco", "yolo", "comp4"), default="txt", help="default: txt")
    group.add_argument("--coco-ids", type=Path, metavar="FILE", help="COCO labels whose ids --format coco should use")
    group.add_argument(
        "--min-score", type=float, default=0.005, help="the lowest score that is written (default: 0.005)"
    )
    group.add_argument("--thresholds", type=Path, metavar="FILE", help="from `thresholds`; replaces both scores")
    group.add_argument("--max-detections", type=int, default=10_000, metavar="N", help="in one image (default: 10000)")
    add_force(group)
    group.add_argument("--no-draw", action="store_true", help="write no images or video")
    group.add_argument("--crops", action="store_true", help="save each object, in a folder for its class")
    group.add_argument("--track", action="store_true", help="give each object in the video an id")
    group.add_argument("--show", action="store_true", help="show the video in a window")
    group = parser.add_argument_group("many images")
    group.add_argument("--resume", action="store_true", help="skip the images that the last run finished")
    group.add_argument("--cluster", metavar="ADDRESS", help="a Ray cluster's address, or `local` to start one here")
    group.add_argument(
        "--gpu-num", type=int, metavar="N", help="how many GPUs to use (default: one, or a cluster's all)"
    )


def run(arguments: Namespace) -> int:
    if not arguments.cluster and arguments.gpu_num in (None, 0, 1) and gpu_models():
        hide_gpus_after(0 if arguments.gpu_num == 0 else 1)
    result = yolo3.detect(**keywords(arguments))
    if result.frames is None:
        done = counted(len(result.images) - len(result.failures), "image")
    else:
        done = counted(result.frames - result.dropped_frames, "frame")
    if result.dropped_frames:
        done += f" ({result.dropped_frames:,} more were damaged, or dropped to keep up)"
    if result.stopped_early:
        done += ", stopped early,"
    seconds, rate = result.timings["seconds"], result.timings["images_per_second"]
    print(f"{done} in {seconds:.1f} s ({rate:.1f} a second), written to {arguments.output}")

    print_counts(result)
    if result.failures:
        log.error("%s could not be read; run.json lists them", counted(len(result.failures), "image"))
    if result.broken_links:
        log.error("Images may be missing, because of links that lead nowhere: %s", listed(result.broken_links))
    return 1 if result.failures or result.broken_links else 0

import logging
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from yolo3.cli.options import add_force, add_model, add_split, yolo_from
from yolo3.errors import Yolo3Error, counted, listed, printable

if TYPE_CHECKING:
    from yolo3.inference.runs.processing import Processor
    from yolo3.io.runs import Run

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    inputs = parser.add_argument_group("input")
    source = inputs.add_mutually_exclusive_group(required=True)
    source.add_argument("--images", type=Path, metavar="PATH", help="a folder, an image, a list, or a data.yaml")
    source.add_argument("--video", metavar="PATH|CAMERA", help="a file, a camera's number or a stream's address")
    add_split(inputs, "only these images of a data set")
    group = add_model(parser)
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
    group.add_argument("--show", action="store_true", help="show the video in a window")
    group = parser.add_argument_group("many images")
    group.add_argument("--resume", action="store_true", help="skip the images that the last run finished")
    group.add_argument("--cluster", metavar="ADDRESS", help="a Ray cluster's address, or `local` to start one here")
    group.add_argument(
        "--gpu-num", type=int, metavar="N", help="how many GPUs to use (default: one, or a cluster's all)"
    )


def run(arguments: Namespace) -> int:
    only_for = {"video": ["show"], "images": ["split", "resume", "cluster", "coco_ids"]}
    for source, options in only_for.items():
        for option in options:
            if getattr(arguments, option) and getattr(arguments, source) is None:
                raise Yolo3Error(f"--{option.replace('_', '-')} goes with --{source}")
    result = _images(arguments) if arguments.images else _video(arguments)
    _print_summary(result, arguments)
    return 1 if result.failures or result.broken_links else 0


def _processor(arguments: Namespace, many_images: bool) -> "Processor":
    from yolo3.inference.runs.processing import Processor

    own = {name: getattr(arguments, name) for name in ("thresholds", "max_detections", "tile")}
    yolo = yolo_from(arguments, many_images=many_images, gpu_num=0 if arguments.gpu_num == 0 else 1, **own)
    return Processor(yolo, arguments.min_score, arguments.format, not arguments.no_draw, arguments.ignore_exif)


def _images(arguments: Namespace) -> "Run":
    from yolo3.datasets.loading import choose_images
    from yolo3.inference.runs.cluster import cluster
    from yolo3.inference.runs.folder import detect_images

    if (arguments.gpu_num or 0) < 0:
        raise Yolo3Error("--gpu-num cannot be negative")
    chosen = choose_images(arguments.images, arguments.split, arguments.encoding)
    if chosen.split and not arguments.split:
        log.info("Running on the split %s; --split chooses another.", chosen.split)
    make = partial(_processor, arguments, len(chosen.images.files) > 1 or bool(arguments.tile))
    address = arguments.cluster or ("local" if (arguments.gpu_num or 0) > 1 else None)
    with cluster(address, make, arguments.gpu_num) if address else nullcontext(make()) as workers:
        print(f"Model: {workers}", flush=True)
        return detect_images(workers, chosen, arguments.output, arguments.resume, arguments.coco_ids, arguments.force)


def _video(arguments: Namespace) -> "Run":
    from yolo3.apps.window import frame_window
    from yolo3.inference.runs.video import detect_video
    from yolo3.io.video import VideoSource

    source = VideoSource(arguments.video)
    processor = _processor(arguments, many_images=not source.is_live)
    print(f"Model: {processor}", flush=True)
    with frame_window() if arguments.show else nullcontext() as show:
        return detect_video(processor, source, arguments.output, show, arguments.force)


def _print_summary(result: "Run", arguments: Namespace) -> None:
    done = counted(len(result.images) - len(result.failures), "image")
    if result.frames is not None:
        done = counted(result.frames - result.dropped_frames, "frame")
        done += f" ({result.dropped_frames:,} more were damaged, or dropped to keep up)" * bool(result.dropped_frames)
        done += ", stopped early," * result.stopped_early
    seconds, rate = result.timings["seconds"], result.timings["images_per_second"]
    print(f"{done} in {seconds:.1f} s ({rate:.1f} a second), written to {arguments.output}")
    bar = "the thresholds" if arguments.thresholds else f"--score {arguments.score:g}"
    if result.counts:
        classes = listed((f"{count:,} {printable(name)}" for name, count in result.counts.items()), 8)
        print(f"{counted(sum(result.counts.values()), 'object')} at {bar}: {classes}")
    elif result.best_score is not None:
        print(f"Nothing passed {bar}; the best score was {result.best_score:g}")
    if result.capped:
        images, cap = counted(len(result.capped), "image"), counted(arguments.max_detections, "detection")
        log.warning("%s had more than %s (%s); --max-detections raises the cap.", images, cap, listed(result.capped, 3))
    if result.failures:
        log.error("%s could not be read; run.json lists them", counted(len(result.failures), "image"))
    if result.broken_links:
        log.error("Images may be missing, because of links that lead nowhere: %s", listed(result.broken_links))

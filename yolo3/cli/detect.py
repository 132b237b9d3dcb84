import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from yolo3.cli.options import add_model, yolo_from
from yolo3.errors import counted, listed

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, required=True, metavar="PATH", help="a folder, an image or a list file")
    parser.add_argument("--ignore-exif", action="store_true", help="do not turn pictures upright")
    add_model(parser)
    group = parser.add_argument_group("output")
    group.add_argument("--output", type=Path, default=Path("result"), metavar="DIR", help="default: result")
    group.add_argument("--format", choices=("txt", "voc", "coco", "yolo", "comp4"), default="txt", help="default: txt")
    group.add_argument("--coco-ids", type=Path, metavar="FILE", help="COCO labels whose ids --format coco should use")
    group.add_argument(
        "--min-score", type=float, default=0.005, help="the lowest score that is written (default: 0.005)"
    )
    group.add_argument("--thresholds", type=Path, metavar="FILE", help="from `thresholds`; replaces both scores")
    group.add_argument("--max-detections", type=int, default=10_000, metavar="N", help="in one image (default: 10000)")
    group.add_argument("--no-draw", action="store_true", help="write no pictures")


def run(arguments: Namespace) -> int:
    from yolo3.cli.printing import printable
    from yolo3.image_sets import find_images
    from yolo3.inference.folder import detect_images

    images = find_images(arguments.images, arguments.encoding)
    limits = {"thresholds": arguments.thresholds, "max_detections": arguments.max_detections}
    yolo = yolo_from(arguments, many_images=len(images.files) > 1, **limits)
    print(f"Model: {yolo}", flush=True)
    result = detect_images(
        yolo,
        images,
        arguments.output,
        min_score=arguments.min_score,
        file_format=arguments.format,
        draw=not arguments.no_draw,
        ignore_exif=arguments.ignore_exif,
        coco_ids=arguments.coco_ids,
    )

    done = len(result.images) - len(result.failures)
    print(f"{counted(done, 'image')} in {result.timings['seconds']:.1f} s, written to {arguments.output}")
    bar = "the thresholds" if arguments.thresholds else f"--score {arguments.score:g}"
    if result.counts:
        classes = listed((f"{count:,} {printable(name)}" for name, count in result.counts.items()), 8)
        print(f"{counted(sum(result.counts.values()), 'object')} at {bar}: {classes}")
    elif result.best_score is not None:
        print(f"Nothing passed {bar}; the best score was {result.best_score:g}")
    if result.capped:
        log.warning(
            "%s had more than %s (%s); --max-detections raises the cap.",
            *(
                counted(len(result.capped), "image"),
                counted(arguments.max_detections, "detection"),
                listed(result.capped, 3),
            ),
        )
    if result.failures:
        log.error("%s could not be read; run.json lists them", counted(len(result.failures), "image"))
    return 1 if result.failures else 0

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from yolo3.cli.options import add_force, add_model_source, network_from
from yolo3.cli.printing import percent, print_labels
from yolo3.errors import Yolo3Error, counted

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, required=True, metavar="DIR", help="images like those that it will see")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--samples", type=int, default=200, metavar="N", help="images to calibrate on (default: 200)")
    parser.add_argument("--ground-truth", type=Path, metavar="PATH", help="for the mAP (default: any near the images)")
    add_force(parser)
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    from yolo3.datasets.discovery import find_layout, layout_near
    from yolo3.datasets.formats.record import ReadOptions
    from yolo3.datasets.loading import choose_images
    from yolo3.inference.quantization import quantize
    from yolo3.models.loading import load_network
    from yolo3.training.probing import LabelledImages

    if arguments.samples < 1:
        raise Yolo3Error("--samples must be 1 or more")
    images, dataset, _ = choose_images(arguments.images, encoding=arguments.encoding)
    options = ReadOptions(classes=arguments.classes, encoding=arguments.encoding, likely_images=images.folder)
    labelled, labels = None, arguments.ground_truth or dataset
    try:
        layout = find_layout(labels, options) if labels else layout_near(images.folder, options)
        labelled = LabelledImages(layout.read("val" if layout.has_labels("val") else None))
    except Yolo3Error as error:
        if arguments.ground_truth:
            raise
        log.info("mAP will not be measured: %s", error)
    network = network_from(arguments, arguments.model)
    count = min(arguments.samples, len(images.files))
    spread = [images.folder / images.files[index * len(images.files) // count] for index in range(count)]
    count = quantize(network, spread, arguments.output, arguments.force)
    print(f"Wrote {arguments.output}: {network.name} in int8, calibrated on {counted(count, 'image')}", flush=True)
    if not labelled:
        return
    try:
        before, after = (labelled.evaluate(each) for each in (network, load_network(arguments.output)))
    except Yolo3Error as error:  # the model is written all the same
        log.warning("mAP was not measured: %s", error)
        return
    print_labels(after.dataset)
    print(
        f"mAP on {counted(after.image_count, 'image')} ({after.caption}):"
        f" {percent(before.map, 2)}% before, {percent(after.map, 2)}% after"
    )

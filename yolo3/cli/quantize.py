import logging
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from yolo3.cli.options import add_model_source, network_from
from yolo3.cli.printing import percent
from yolo3.errors import Yolo3Error, counted

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, required=True, metavar="DIR", help="images like those that it will see")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--samples", type=int, default=200, metavar="N", help="images to calibrate on (default: 200)")
    parser.add_argument("--ground-truth", type=Path, metavar="PATH", help="for the mAP (default: any near the images)")
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    from yolo3.datasets.ground_truth import read_labels
    from yolo3.datasets.places import labels_near
    from yolo3.datasets.reading import ReadOptions
    from yolo3.inference.quantization import quantize
    from yolo3.io.image_sets import find_images
    from yolo3.models.loading import load_network
    from yolo3.training.probing import LabelledImages

    if arguments.samples < 1:
        raise Yolo3Error("--samples must be 1 or more")
    images, labelled = find_images(arguments.images, arguments.encoding), None
    options = ReadOptions(arguments.classes, encoding=arguments.encoding, nearby_images=images.folder)
    if arguments.ground_truth:
        labelled = LabelledImages(read_labels(arguments.ground_truth, options))
    else:
        with suppress(Yolo3Error):  # labels are optional
            labelled = LabelledImages(read_labels(labels_near(images.folder), options))
    network = network_from(arguments, arguments.model)
    count = min(arguments.samples, len(images.files))
    spread = [images.folder / images.files[index * len(images.files) // count] for index in range(count)]
    count = quantize(network, spread, arguments.output)
    print(f"Wrote {arguments.output}: {network.name} in int8, calibrated on {counted(count, 'image')}", flush=True)
    if not labelled:
        return
    try:
        before, after = (labelled.evaluate(each) for each in (network, load_network(arguments.output)))
    except Yolo3Error as error:  # the model is written all the same
        log.warning("mAP was not measured: %s", error)
        return
    print(
        f"mAP on {counted(after.image_count, 'image')} ({after.measure}):"
        f" {percent(before.map, 2)}% before, {percent(after.map, 2)}% after"
    )

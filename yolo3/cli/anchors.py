from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from yolo3.cli.options import add_force, add_labelled_data, add_model_source, dataset_from, seed
from yolo3.cli.printing import log_warnings, percent, print_table
from yolo3.errors import Yolo3Error, counted, listed

if TYPE_CHECKING:
    from yolo3.models.network import Network

_WORTHWHILE_IOU, _WORTHWHILE_RECALL = 0.1, 0.03


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    fit = actions.add_parser("fit", help="cluster a data set's boxes into anchors")
    add_labelled_data(fit)
    fit.add_argument("--seed", type=seed, default=0, help="of the clustering")
    fit.add_argument("--output", type=Path, default=Path("anchors.txt"), metavar="FILE", help="default: anchors.txt")
    show = actions.add_parser("show", help="draw the grids and anchors on an image")
    show.add_argument("image", type=Path, metavar="IMAGE")
    show.add_argument(
        "--at", type=float, nargs=2, metavar=("X", "Y"), help="in the image's pixels (default: the centre)"
    )
    show.add_argument("--scale", type=int, metavar="N", help="only the grid with N columns, such as 13, 26 or 52")
    show.add_argument(
        "--data", "--ground-truth", type=Path, metavar="PATH", help="labels, to mark each object's anchor"
    )
    show.set_defaults(images=None, split=None, label_format=None)
    show.add_argument("--output", type=Path, default=Path("grids.png"), metavar="FILE", help="default: grids.png")
    for action in (fit, show):
        add_force(action)
        add_model_source(action, default="yolov3's layers, with no download")


def run(arguments: Namespace) -> None:
    from yolo3.training.start import load_source

    overrides = {name: getattr(arguments, name) for name in ("anchors", "size", "resize", "encoding")}
    network = load_source(arguments.model or (None if arguments.cfg else "yolov3"), arguments.cfg, False, **overrides)
    (_fit if arguments.action == "fit" else _show)(arguments, network)


def _fit(arguments: Namespace, default: "Network") -> None:
    from yolo3.io.output_folder import OutputFolder
    from yolo3.models.darknet.cfg import format_anchors
    from yolo3.training.anchors import anchor_quality, fit_anchors, sizes_at_input, with_plain_masks
    from yolo3.training.plots import sizes_and_anchors

    data, why = dataset_from(arguments, "train"), "fitting anchors"
    log_warnings(data.warnings)
    table = data.with_image_sizes(why).in_pixels(why).table
    default = with_plain_masks(default)
    sizes = sizes_at_input(table, default)
    anchors = fit_anchors(sizes, len(default.heads[0].anchors), arguments.seed)
    fitted = default.with_anchors(anchors)
    output: Path = arguments.output
    plot = f"{output.stem}-sizes.png"
    files = {output.name: f"{format_anchors(anchors)}\n".encode(), plot: sizes_and_anchors(sizes, fitted, default)}
    OutputFolder.replace_all(output.parent, f"anchors-{output.name}", files, arguments.force)

    before, after = anchor_quality(sizes, default), anchor_quality(sizes, fitted)
    print(f"{counted(len(sizes), 'object')} at {default.size[1]}x{default.size[0]}: {format_anchors(anchors)}\n")
    grids = [f"Objects at {shape.width}x{shape.height}" for shape in default.head_shapes]
    rows = [
        [name, percent(each.mean_iou), percent(each.best_possible_recall), *(f"{n:,}" for n in each.objects_per_head)]
        for name, each in ((Path(default.name).name, before), ("fitted", after))
    ]
    print_table(["Anchors", "Mean IoU", "Best possible recall", *grids], rows)
    recall_gain = after.best_possible_recall - before.best_possible_recall
    if after.mean_iou - before.mean_iou >= _WORTHWHILE_IOU or recall_gain >= _WORTHWHILE_RECALL:
        print(f"\nThese are clearly better: train with --model {default.name} --anchors {output}")
    else:
        print("\nNot worth it: the model's own anchors suit these objects nearly as well.")
    print(f"Wrote {output} and {output.with_name(plot)}")


def _show(arguments: Namespace, network: "Network") -> None:
    import numpy as np

    from yolo3.datasets.image_names import pair_images
    from yolo3.io.files import write_atomically
    from yolo3.io.images import load_pixels
    from yolo3.io.replacing import is_derived, require_replaceable
    from yolo3.training.plots import grids_and_anchors

    if arguments.output.suffix.lower() != ".png":
        raise Yolo3Error(f"{arguments.output}: the image's name must end in .png")
    require_replaceable([arguments.output], arguments.force, is_derived)
    pixels = load_pixels(arguments.image)
    height, width = pixels.shape[:2]
    x, y = arguments.at or (width / 2, height / 2)
    if not (0 <= x <= width and 0 <= y <= height):
        raise Yolo3Error(f"--at {x:g} {y:g} lies outside the {width}x{height} image")
    scales = [shape.width for shape in network.head_shapes]
    heads = [head for head, scale in enumerate(scales) if arguments.scale in (None, scale)]
    if not heads:
        raise Yolo3Error(f"--scale {arguments.scale} is not one of this model's: {listed(scales)}")

    boxes, names = np.empty((0, 4)), []
    if arguments.data:
        data = dataset_from(arguments, None)
        table = data.table
        (image,) = data.positions_of([arguments.image])
        image = image if image >= 0 else pair_images([arguments.image.name], table)[0]
        if image < 0:
            raise Yolo3Error(f"{arguments.data}: has no labels for {arguments.image.name}")
        table = table[(table.image_ids == image) & ~table.ignored]
        boxes = table.boxes * ((width, height) * 2 if table.normalised else 1)
        names = [table.class_names[class_id] for class_id in table.class_ids]
    write_atomically(arguments.output, grids_and_anchors(pixels, network, heads, (x, y), boxes, names))
    print(f"Wrote {arguments.output}")

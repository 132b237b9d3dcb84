from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_labelled_data, add_model_source, keywords, seed
from yolo3.cli.printing import log_warnings, percent, print_table
from yolo3.errors import counted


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
    show.add_argument("--output", type=Path, default=Path("grids.png"), metavar="FILE", help="default: grids.png")
    for action in (fit, show):
        add_force(action)
        add_model_source(action, default="yolov3's layers, with no download")


def run(arguments: Namespace) -> None:
    if arguments.action == "show":
        yolo3.anchors.show(**keywords(arguments))
        print(f"Wrote {arguments.output}")
        return

    from yolo3.models.anchors import format_anchors

    result = yolo3.anchors.fit(**keywords(arguments))
    log_warnings(result.warnings)
    network, objects = result.network, counted(sum(result.after.objects_per_head), "object")
    print(f"{objects} at {network.size[1]}x{network.size[0]}: {format_anchors(result.anchors)}\n")
    grids = [f"Objects at {shape.width}x{shape.height}" for shape in network.head_shapes]
    rows = [
        [name, percent(each.mean_iou), percent(each.best_possible_recall), *(f"{n:,}" for n in each.objects_per_head)]
        for name, each in ((Path(network.name).name, result.before), ("fitted", result.after))
    ]
    print_table(["Anchors", "Mean IoU", "Best possible recall", *grids], rows)
    if result.is_worthwhile:
        print(f"\nThese are clearly better: train this model at this size with --anchors {arguments.output}")
    else:
        print("\nNot worth it: the model's own anchors suit these objects nearly as well.")
    print(f"Wrote {' and '.join(map(str, result.files))}")

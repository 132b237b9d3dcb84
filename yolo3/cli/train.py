import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from yolo3.cli.options import add_force, add_labelled_data, add_model_source, read_options, seed
from yolo3.cli.printing import percent
from yolo3.errors import Yolo3Error, printable

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("data")
    add_labelled_data(group)
    group.add_argument(
        "--val-split", type=Path, metavar="NAME|PATH", help="a split, or other labels (default: val, else a tenth)"
    )
    group = add_model_source(parser, also="; here also a backbone, or a .cfg to start from nothing")
    group.add_argument("--from-scratch", action="store_true", help="take the model's layers, but not its weights")
    group = parser.add_argument_group("training")
    group.add_argument("--epochs", type=int, metavar="N", help="default: 20, and more for under 180 images")
    group.add_argument("--batch-size", type=int, default=8, metavar="N", help="on each device (default: 8)")
    group.add_argument("--learning-rate", type=float, default=2e-3, metavar="X", help="the peak (default: 0.002)")
    group.add_argument("--frozen-epochs", type=int, metavar="N", help="that train only the heads (default: 15%%)")
    group.add_argument("--freeze", type=int, default=0, metavar="N", help="never train the first N layers")
    group.add_argument("--box-loss", choices=("ciou", "paper"), default="ciou", help="default: ciou")
    group.add_argument("--no-flip", action="store_true", help="where left and right matter, as in text")
    group.add_argument("--no-mosaic", action="store_true", help="never put four images into one")
    group.add_argument("--seed", type=seed, default=0, help="of the split, the new weights and the augmentation")
    group = parser.add_argument_group("output")
    group.add_argument("--output", type=Path, default=Path("trained"), metavar="DIR", help="default: trained")
    add_force(group)
    group.add_argument("--resume", action="store_true", help="go on after the last finished epoch")


def run(arguments: Namespace) -> None:
    from yolo3.datasets.discovery import find_layout
    from yolo3.io.images import raise_pillows_limit
    from yolo3.io.output_folder import exclusive
    from yolo3.training.migration import examples_of_checkpoint
    from yolo3.training.output import BEST, CHECKPOINT, check_output
    from yolo3.training.plan import Plan
    from yolo3.training.splits import load_examples
    from yolo3.training.start import better_anchors, load_source, starting_point

    raise_pillows_limit()
    direct = ("epochs", "batch_size", "learning_rate", "frozen_epochs", "freeze", "box_loss", "seed")
    plan = Plan(
        **{name: getattr(arguments, name) for name in direct},
        flip=not arguments.no_flip,
        mosaic=not arguments.no_mosaic,
    )
    check_output(arguments.output, arguments.resume, arguments.force)
    if not arguments.data.exists():  # before a model is downloaded
        raise Yolo3Error(f"{arguments.data}: no such file or folder; give the labels as a folder or a file")
    overrides = {name: getattr(arguments, name) for name in ("anchors", "size", "resize", "encoding")}
    source = load_source(arguments.model, arguments.cfg, not arguments.from_scratch, **overrides)
    options, choice = read_options(arguments), (arguments.split, arguments.val_split, plan.seed)
    examples = None
    if arguments.resume:
        examples = examples_of_checkpoint(arguments.output / CHECKPOINT, arguments.data, options, *choice)
    if not examples:
        examples = load_examples(find_layout(arguments.data, options, arguments.split), *choice, source.trained_on)
    training, validation = examples
    anchors = None if arguments.anchors else better_anchors(source, training.table, plan.seed)
    start = starting_point(source, training.table.class_names, anchors, plan.seed)
    print(printable(start.summary), flush=True)

    from yolo3.training.fitting import fit

    with exclusive(arguments.output):
        history = fit(start, training, validation, arguments.output, plan, arguments.resume, arguments.force)
    best = max(reversed(history), key=lambda epoch: epoch.map)
    print(f"Best validation mAP {percent(best.map, 2)}%, in epoch {best.epoch}: {arguments.output / BEST}")

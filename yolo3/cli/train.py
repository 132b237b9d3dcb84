from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_labelled_data, add_model_source, keywords, seed
from yolo3.cli.printing import percent


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("data")
    add_labelled_data(group)
    group.add_argument(
        "--val-split", type=Path, metavar="NAME|PATH", help="a split, or other labels (default: val, else a tenth)"
    )
    group = add_model_source(
        parser, also="; here also a backbone, a .cfg, or with --from-scratch yolov1-tiny or yolov2-tiny"
    )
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
    result = yolo3.train(**keywords(arguments), verbose=0)
    best = result.best_epoch
    print(f"Best validation mAP {percent(best.map, 2)}%, in epoch {best.epoch}: {result.best}")

from argparse import ArgumentParser, Namespace

import yolo3
from yolo3.cli.options import add_fitting, add_model_source, add_run_output, add_training_data, keywords
from yolo3.cli.printing import percent


def add_arguments(parser: ArgumentParser) -> None:
    add_training_data(parser)
    group = add_model_source(
        parser, also="; here also a backbone, a .cfg, or with --from-scratch yolov1-tiny or yolov2-tiny"
    )
    group.add_argument("--from-scratch", action="store_true", help="take the model's layers, but not its weights")
    group = add_fitting(parser)
    group.add_argument("--epochs", type=int, metavar="N", help="default: 20, and more for under 180 images")
    group.add_argument("--frozen-epochs", type=int, metavar="N", help="that train only the heads (default: 15%%)")
    group.add_argument("--freeze", type=int, default=0, metavar="N", help="never train the first N layers")
    group.add_argument("--box-loss", choices=("ciou", "paper"), default="ciou", help="default: ciou")
    group.add_argument("--no-mosaic", action="store_true", help="never put four images into one")
    add_run_output(parser, "trained", "epoch")


def run(arguments: Namespace) -> None:
    result = yolo3.train(**keywords(arguments), verbose=0)
    best = result.best_epoch
    print(f"Best validation mAP {percent(best.map, 2)}%, in epoch {best.epoch}: {result.best}")

from argparse import ArgumentParser, Namespace

import yolo3
from yolo3.cli.options import add_fitting, add_model_source, add_run_output, add_training_data, keywords
from yolo3.cli.printing import percent, print_table


def add_arguments(parser: ArgumentParser) -> None:
    add_training_data(parser)
    add_model_source(parser, default=None)
    group = parser.add_argument_group("goal")
    group.add_argument("--speedup", type=float, metavar="X", help="stop when the network is X times as fast")
    group.add_argument(
        "--max-loss", type=float, metavar="X", help="points of validation mAP (default: 1.5, or any with --speedup)"
    )
    group = add_fitting(parser)
    group.add_argument("--steps", type=int, metavar="N", help="after each cut (default: an epoch, from 100 to 1000)")
    add_run_output(parser, "pruned", "round")


def run(arguments: Namespace) -> None:
    result = yolo3.prune(**keywords(arguments))
    rows = [
        [
            name,
            f"{1000 * each.seconds:.2f}",
            f"{each.flops / 1e9:.3f}",
            f"{4 * each.parameters / 1e6:.2f}",
            percent(each.map, 2),
        ]
        for name, each in (("Before", result.before), ("After", result.after))
    ]
    print_table(["", "Network on this CPU (ms)", "GFLOPs", "Size (MB)", "Validation mAP"], rows)
    if result.after.parameters < result.before.parameters:
        print(f"{result.speedup:.2f} times as fast: {result.best}")
    else:
        print(f"Nothing can be won: no narrower model was both faster and good enough. {result.best} is the original.")

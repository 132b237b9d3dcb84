from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_labelled_data, add_model_source, keywords
from yolo3.cli.printing import log_warnings, percent, print_table
from yolo3.errors import listed


def add_arguments(parser: ArgumentParser) -> None:
    add_labelled_data(parser)
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="save the model with the best settings, as export does"
    )
    add_force(parser)
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    result = yolo3.probe(**keywords(arguments))
    best, best_evaluation = result.best
    rows = [
        [network.resize, network.masks_in_words, percent(evaluation.map, 2), "best" if network is best else ""]
        for network, evaluation in result.trials
    ]
    print(f"{best.name} on {best_evaluation.image_count:,} images ({best_evaluation.caption})\n")
    print_table(["Resize", "Masks", "mAP", ""], rows)
    log_warnings(best_evaluation.warnings)
    if result.files:
        print(f"\nWrote {listed(result.files)}")
    elif result.best is not result.trials[0]:
        print("\nThe first row is how the model is set now. --output FILE saves it with the best settings.")

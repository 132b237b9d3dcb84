from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_scoring, keywords, seed
from yolo3.cli.printing import COUNT_TITLES, count_cells, log_warnings, print_labels, print_table


def add_arguments(parser: ArgumentParser) -> None:
    add_scoring(parser)
    goal = parser.add_argument_group("goal (one of)").add_mutually_exclusive_group()
    presets = ("balanced", "high-precision", "high-recall")
    goal.add_argument("--preset", choices=presets, help="best F1 (the default), F0.5 or F2")
    goal.add_argument("--f-beta", type=float, metavar="BETA", help="best F-beta")
    goal.add_argument("--precision", type=float, metavar="X", help="most recall with precision at least X")
    goal.add_argument("--recall", type=float, metavar="X", help="most precision with recall at least X")
    goal.add_argument(
        "--false-alarms", type=float, metavar="N", help="most recall with at most N false positives (FP) an image"
    )
    group = parser.add_argument_group("output")
    add_force(group)
    group.add_argument("--per-class", action="store_true", help="a threshold for each class, not one for all")
    group.add_argument(
        "--min-objects", type=int, default=10, metavar="N", help="that a class needs for that (default: 10)"
    )
    group.add_argument("--seed", type=seed, default=0, help="of the cross-validation")
    group.add_argument(
        "--output", type=Path, default=Path("thresholds.json"), metavar="FILE", help="default: thresholds.json"
    )


def run(arguments: Namespace) -> None:
    picked = yolo3.thresholds(**keywords(arguments))
    result, scope = picked.evaluation, "for each class" if arguments.per_class else "over all classes"
    print_labels(result.dataset)
    print(f"Goal: {picked.thresholds.goal}, {scope}, at {result.iou_in_words}\n")
    rows = [[name, str(pick.threshold), *count_cells(pick.counts)] for name, pick in picked.classes.items()]
    shared = "" if arguments.per_class else str(picked.thresholds.default)
    totals = [["all, on these images", shared, *count_cells(picked.counts)]]
    if picked.cross_validated:
        totals.append(["all, cross-validated", "", *count_cells(picked.cross_validated)])
    print_table(["Class", "Threshold", *COUNT_TITLES], rows, totals)
    if result.is_training_score:
        print("These are training scores: the model was trained on these images, so expect less on new ones.")
    elif picked.cross_validated:
        print("The cross-validated row is what to expect on new images.")
    command = "combine" if result.run and result.run.combined else "detect"
    print(f"\nWrote {arguments.output}; give it to {command} as --thresholds")
    log_warnings(picked.warnings)

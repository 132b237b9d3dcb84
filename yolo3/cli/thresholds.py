from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from yolo3.cli.options import add_force, add_scoring, scoring_keywords, seed
from yolo3.cli.printing import COUNT_TITLES, count_cells, log_warnings, print_labels, print_table
from yolo3.errors import counted, listed

if TYPE_CHECKING:
    from yolo3.evaluation.result import Evaluation
    from yolo3.evaluation.thresholds import Goal, Picked


def add_arguments(parser: ArgumentParser) -> None:
    add_scoring(parser)
    goal = parser.add_argument_group("goal (one of)").add_mutually_exclusive_group()
    presets = ("balanced", "high-precision", "high-recall")
    goal.add_argument("--preset", choices=presets, default="balanced", help="best F1 (the default), F0.5 or F2")
    goal.add_argument("--f-beta", type=float, metavar="BETA", help="best F-beta")
    goal.add_argument("--precision", type=float, metavar="X", help="most recall with precision at least X")
    goal.add_argument("--recall", type=float, metavar="X", help="most precision with recall at least X")
    goal.add_argument(
        "--false-alarms", type=float, metavar="N", help="most recall with at most N false alarms an image"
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


def _goal(arguments: Namespace) -> "Goal":
    from yolo3.evaluation.thresholds import PRESETS, Goal

    for kind in ("f-beta", "precision", "recall", "false-alarms"):
        if (value := getattr(arguments, kind.replace("-", "_"))) is not None:
            return Goal(kind, value)
    return PRESETS[arguments.preset]


def run(arguments: Namespace) -> None:
    from yolo3.evaluation.scoring import evaluate
    from yolo3.evaluation.thresholds import pick_thresholds

    goal = _goal(arguments)
    result = evaluate(arguments.ground_truth, arguments.detections, **scoring_keywords(arguments))
    picked = pick_thresholds(result, goal, arguments.per_class, arguments.min_objects, arguments.seed)
    picked.thresholds.save(arguments.output, arguments.force)

    print_labels(result.dataset)
    print(
        f"Goal: {goal}, {'for each class' if arguments.per_class else 'over all classes'}, at {result.iou_in_words}\n"
    )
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
    print(f"\nWrote {arguments.output}; give it to detect as --thresholds")
    log_warnings((*result.warnings, *_warnings(picked, arguments), *_uncounted(result, picked)))


def _uncounted(result: "Evaluation", picked: "Picked") -> list[str]:
    table = result.matches
    passing = table.class_ids[
        (table.objects[table.class_ids] == 0) & (table.scores >= picked.thresholds.default)
    ].tolist()
    names = listed(table.truth.class_names[class_id] for class_id in dict.fromkeys(passing))
    sentence = f"{counted(len(passing), 'detection')} of classes with no labelled object ({names}) pass too, uncounted."
    return [sentence] if passing else []


def _warnings(picked: "Picked", arguments: Namespace) -> list[str]:
    rare = [name for name, pick in picked.classes.items() if pick.too_few_objects]
    unmet = [
        name for name, pick in picked.classes.items() if arguments.per_class and not pick.goal_met and name not in rare
    ]
    cases = [
        (not picked.cross_validated, "There are too few images for a cross-validated estimate."),
        (rare, f"Too few objects (under {arguments.min_objects}) for a threshold of their own: {listed(rare, 20)}."),
        (unmet, f"The goal cannot be met for {listed(unmet, 20)}; each has the threshold that comes nearest."),
        (not picked.goal_met, "The goal cannot be met over all classes; the file holds what comes nearest."),
    ]
    return [sentence for applies, sentence in cases if applies]

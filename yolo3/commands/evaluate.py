"""`evaluate`: score detections, and write the figures or a report."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from yolo3.commands.inputs import ScoringOptions
from yolo3.datasets.results import DetectionsLike
from yolo3.evaluation.diagnostics.similar_classes import read_groups
from yolo3.evaluation.result import Evaluation
from yolo3.evaluation.scoring import LabelsLike, score_detections
from yolo3.io.files import PathLike, optional_path
from yolo3.io.json_results import check_json_destination, write_json
from yolo3.io.thresholds_file import ThresholdsLike


def evaluate(
    ground_truth: LabelsLike | None = None,
    detections: DetectionsLike | None = None,
    *,
    score: float | None = None,
    thresholds: ThresholdsLike | None = None,
    explain: bool = False,
    recall: bool = False,
    analysis: bool = False,
    json: PathLike | None = None,
    output: PathLike | None = None,
    similar: PathLike | None = None,
    no_plot: bool = False,
    no_animation: bool = False,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> Evaluation:
    """Score detections against labels. Nothing is written unless `json` or `output` is given.

    Args:
        ground_truth: A path, a `Dataset` or a `BoxTable`. By default the labels near the run's images.
        detections: A path, a `BoxTable`, or {image name: Detections}. By default the run in `result/`.
        score, thresholds: Where TP, FP and FN are counted. By default where the run drew its boxes, or else 0.3.
        explain, recall: Also put the result's `explanation` and `proposals` into the JSON.
        analysis: Also put the gains, `slices` and `calibration` into the JSON. With `output`, they always are.
        json: A file for the figures.
        output: A folder for the report.
        similar, no_plot, no_animation: As in `write_report`.
        force: Also replace files that cannot be made again.
    """
    check_json_destination(json, force)
    result = score_detections(ground_truth, detections, score=score, thresholds=thresholds, **options)
    if similar:
        result.similar = read_groups(Path(similar), options.get("encoding", "utf-8"))
    if json:
        write_json(json, result.as_dict(recall or bool(output), explain, analysis or bool(output)))
    if output:
        write_report(result, output, no_plot=no_plot, no_animation=no_animation, force=force)
    return result


def write_report(
    result: Evaluation,
    output: PathLike | None = None,
    *,
    similar: PathLike | None = None,
    no_plot: bool = False,
    no_animation: bool = False,
    encoding: str = "utf-8",
    force: bool = False,
) -> Path:
    """Write an evaluation's HTML report, plots and CSV files, and return the page's path.

    Args:
        result: From `evaluate`.
        output: A folder. By default the run's `report/`, or else `output/`.
        similar: A file of groups of similar classes, one group a line.
        no_plot: Leave out the PNG plots.
        no_animation: Leave out the images.
        encoding: The encoding of `similar`.
        force: Also replace files that cannot be made again.
    """
    from yolo3.visualize.report.writing import write_files

    if similar:
        result = replace(result, similar=read_groups(Path(similar), encoding))
    return write_files(result, optional_path(output), plots=not no_plot, with_gallery=not no_animation, force=force)

"""`compare`: whether one set of detections is really better than another."""

import os
from pathlib import Path
from typing import Unpack

from yolo3.commands.inputs import ScoringOptions
from yolo3.datasets.results import DetectionsLike
from yolo3.evaluation.comparison import Comparison, bootstrap, evaluate_all
from yolo3.evaluation.scoring import LabelsLike
from yolo3.io.files import PathLike
from yolo3.io.json_results import check_json_destination, write_json
from yolo3.io.output_folder import OutputFolder


def compare(
    a: DetectionsLike,
    b: DetectionsLike,
    *more: DetectionsLike,
    ground_truth: LabelsLike | None = None,
    resamples: int | None = None,
    seed: int = 0,
    json: PathLike | None = None,
    output: PathLike | None = None,
    no_plot: bool = False,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> Comparison:
    """Tell whether B is really better than A. Nothing is written unless `json` or `output` is given.

    Args:
        a, b: The old and the new detections, in any form that `evaluate` takes.
        more: Further detections. Each is compared with A too.
        ground_truth: As in `evaluate`.
        resamples, seed: The number of draws and the random seed of the paired bootstrap over the images. By default
            1,000 draws, or 200 from 100,000 objects on.
        json: A file for the figures.
        output: A folder for the plots.
        no_plot: Write no plots, even if `output` is given.
        force: Also replace files that cannot be made again.
    """
    check_json_destination(json, force)
    comparison = bootstrap(*evaluate_all(ground_truth, [a, b, *more], **options), resamples=resamples, seed=seed)
    if json:
        write_json(json, comparison.as_dict())
    if output and not no_plot:
        from yolo3.visualize.comparison_plots import intervals, overlaid_curves

        curves = overlaid_curves(comparison, list(map(_label, (a, b, *more))))
        plots = {"plots/curves.png": curves, "plots/differences.png": intervals(comparison)}
        OutputFolder.replace_all(Path(output), "compare", plots, force)
    return comparison


def _label(detections: DetectionsLike) -> str:
    return os.fspath(detections) if isinstance(detections, str | os.PathLike) else "in memory"

"""Writes the report: the page, the plots and the CSV files."""

from pathlib import Path

from yolo3.evaluation.result import Evaluation
from yolo3.io.output_folder import OutputFolder
from yolo3.io.runs import REPORT_FOLDER
from yolo3.visualize.report.csv_files import csv_files
from yolo3.visualize.report.gallery import gallery
from yolo3.visualize.report.page import render_page
from yolo3.visualize.series import sample_curves

PAGE = "report.html"


def write_files(
    result: Evaluation,
    output: Path | None = None,
    *,
    plots: bool = True,
    with_gallery: bool = True,
    force: bool = False,
) -> Path:
    """Returns the page's path. By default it goes into the run's `report` folder, or else into `output`."""
    detections = result.detections_path
    output = output or (detections.parent / REPORT_FOLDER if result.run and detections else Path("output"))
    series = sample_curves(result)
    files = {PAGE: render_page(result, series, gallery(result) if with_gallery else None), **csv_files(result)}
    if plots:
        from yolo3.visualize.report.plots import PLOTS

        files |= {f"plots/{name}.png": draw(result, series) for name, draw in PLOTS.items()}
    OutputFolder.replace_all(output, "report", files, force)
    return output / PAGE

"""Writes the report: the page, the plots and the CSV."""

import csv
from io import StringIO
from pathlib import Path

from yolo3.datasets.formats.csv_rows import as_text
from yolo3.evaluation.diagnostics.similar_classes import Groups
from yolo3.evaluation.result import Evaluation
from yolo3.io.output_folder import OutputFolder
from yolo3.io.runs import REPORT_FOLDER
from yolo3.visualize.report.findings import Findings
from yolo3.visualize.report.gallery import gallery
from yolo3.visualize.report.page import render_page

PAGE, TABLE = "report.html", "classes.csv"


def write_files(
    result: Evaluation,
    output: Path | None = None,
    *,
    similar: Groups | None = None,
    plots: bool = True,
    with_gallery: bool = True,
    force: bool = False,
) -> Path:
    """Returns the page's path. By default it goes into the run's `report` folder, or else into `output`."""
    detections = result.detections_path
    output = output or (detections.parent / REPORT_FOLDER if result.run and detections else Path("output"))
    findings = Findings(result, similar)
    files = {
        PAGE: render_page(findings, gallery(findings.errors) if with_gallery else None),
        TABLE: _class_table(result),
    }
    if plots:
        from yolo3.visualize.report.plots import PLOTS

        files |= {f"plots/{name}.png": draw(findings) for name, draw in PLOTS.items()}
    OutputFolder.replace_all(output, "report", files, force)
    return output / PAGE


def _class_table(result: Evaluation) -> bytes:
    text = StringIO()
    rows = [{"class": as_text(name), **figures.as_dict()} for name, figures in result.classes.items()]
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")  # Excel needs the mark to read UTF-8

"""The report's page: one HTML file that needs nothing else."""

from pathlib import Path
from typing import Any

import jinja2

from yolo3.evaluation.coco_summary import FIGURE_NAMES
from yolo3.evaluation.diagnostics.error_kinds import Kind
from yolo3.evaluation.diagnostics.slices import MOST_FOLDERS
from yolo3.evaluation.result import Evaluation
from yolo3.version import __version__
from yolo3.visualize.report.confusion import confusion_view
from yolo3.visualize.report.gallery import SHOWN_SUSPECTS
from yolo3.visualize.series import FP_PER_IMAGE, Series

_MEANINGS = {
    Kind.CORRECT: "The right class in the right place",
    Kind.DUPLICATE: "On an object that was found already",
    Kind.LOCALISATION: "The right class, but too little overlap",
    Kind.SIMILAR_CLASS: "On an object of a similar class",
    Kind.OTHER_CLASS: "On an object of any other class",
    Kind.BACKGROUND: "On no labelled object",
    Kind.MISSED: "An object without a correct detection",
}


def render_page(result: Evaluation, series: Series, gallery: dict[str, Any] | None) -> bytes:
    """`gallery` is None if the images were not wanted."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"percent": lambda value: f"{100 * value:.1f}", "thousands": "{:,}".format}
    page = environment.get_template("report.html").render(
        result=result,
        version=__version__,
        # Names only: the page is made to be shared, and a full path may reveal private details.
        model=Path(result.run.detector.model).name if result.run else None,
        sources=[
            "/".join(path.absolute().parts[-2:]) if path else "in memory"
            for path in (result.dataset.path, result.detections_path)
        ],
        coco=dict(zip(FIGURE_NAMES, result.coco or (), strict=False)),
        meanings={kind.label: meaning for kind, meaning in _MEANINGS.items()},
        confusion=confusion_view(result.confusion),
        between_classes=int(result.confusion.matrix[:-1, :-1].sum()) - result.counts.tp,
        most_folders=MOST_FOLDERS,
        suspects=_suspects(result),
        gallery=gallery,
        data=_chart_data(result, series) | {"gallery": gallery},
    )
    return page.encode(errors="replace")


def _suspects(result: Evaluation) -> list[dict[str, Any]]:
    columns = result.to_columns("suspect_labels")
    shown = range(min(SHOWN_SUSPECTS, len(columns["image"])))
    return [{name: column[row] for name, column in columns.items()} for row in shown]


def _chart_data(result: Evaluation, series: Series) -> dict[str, Any]:
    columns = zip(
        result.curves, result.classes.items(), series.counts, series.precisions, series.miss_rates, strict=True
    )
    return {
        "threshold": result.threshold,
        "thresholds": series.thresholds.tolist(),
        "fpPerImage": FP_PER_IMAGE.round(6).tolist(),
        "images": result.image_count,
        "kinds": [kind.label for kind in Kind],
        "names": list(result.matches.truth.class_names),
        "calibration": result.calibration and result.calibration.as_dict(),
        "classes": [
            {
                "id": class_id,
                "name": name,
                "evaluated": figures.as_dict(),
                "tp": counts.tp.tolist(),
                "fp": counts.fp.tolist(),
                "precisions": precisions.round(4).tolist(),
                "missRates": miss_rates.round(4).tolist(),
            }
            for class_id, (name, figures), counts, precisions, miss_rates in columns
        ],
    }

"""The report's page: one HTML file that needs nothing else."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from yolo3.evaluation.coco_summary import FIGURE_NAMES
from yolo3.evaluation.diagnostics.error_kinds import Kind
from yolo3.version import __version__
from yolo3.visualize.report.findings import Findings
from yolo3.visualize.series import FP_PER_IMAGE

_MEANINGS = {
    Kind.CORRECT: "The right class in the right place",
    Kind.DUPLICATE: "On an object that was found already",
    Kind.LOCALISATION: "The right class, but too little overlap",
    Kind.SIMILAR_CLASS: "On an object of a similar class",
    Kind.OTHER_CLASS: "On an object of any other class",
    Kind.BACKGROUND: "On no labelled object",
    Kind.MISSED: "An object without a correct detection",
}


def render_page(findings: Findings, cards: list[dict[str, Any]] | None) -> bytes:
    """`cards` is None if the gallery was not wanted."""
    result = findings.result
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
        kinds=[(kind.label, _MEANINGS[kind], findings.kind_counts[kind], findings.gains.get(kind)) for kind in Kind],
        cards=cards,
        data=_chart_data(findings) | {"gallery": cards or []},
    )
    return page.encode(errors="replace")


def _chart_data(findings: Findings) -> dict[str, Any]:
    result, series = findings.result, findings.series
    columns = zip(result.classes.items(), series.counts, series.precisions, series.miss_rates, strict=True)
    labelled, detected = np.nonzero(findings.confusion)
    return {
        "threshold": result.threshold,
        "thresholds": series.thresholds.tolist(),
        "fpPerImage": FP_PER_IMAGE.round(6).tolist(),
        "images": result.image_count,
        "kinds": [kind.label for kind in Kind],
        "confusion": np.column_stack([labelled, detected, findings.confusion[labelled, detected]]).tolist(),
        "classes": [
            {
                "name": name,
                "evaluated": figures.as_dict(),
                "tp": counts.tp.tolist(),
                "fp": counts.fp.tolist(),
                "precisions": precisions.round(4).tolist(),
                "missRates": miss_rates.round(4).tolist(),
            }
            for (name, figures), counts, precisions, miss_rates in columns
        ],
    }

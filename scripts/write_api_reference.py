"""Writes docs/api.md from the signatures and docstrings of the public names."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import yolo3
from yolo3.commands.convert import ModelFile
from yolo3.commands.detect import DetectionRun
from yolo3.commands.inputs import ScoringOptions
from yolo3.commands.probe import Probe
from yolo3.commands.prune import Pruning
from yolo3.commands.quantize import Quantization
from yolo3.commands.train import Training
from yolo3.deploy.checking import Check
from yolo3.evaluation.comparison import Comparison
from yolo3.evaluation.thresholds import Picked
from yolo3.models.loading import ModelOptions
from yolo3.training.pruning.progress import Figures

PAGE = Path(__file__).parent.parent / "docs/api.md"
INTRODUCTION = """# API reference

The names are attributes of `yolo3`, as in `yolo3.train` or `yolo3.labels.check`. The last two sections describe their
shared keywords and their results. [Python](python.md) and [Keras](keras.md) have examples.
`scripts/write_api_reference.py` makes this page from the docstrings.
"""
# Each name, with the methods and properties that are listed.
SECTIONS = {
    "Detecting": {
        "YOLO": "detect detect_image detect_video map model close_session",
        "Detections": "names merge to_columns",
        "draw": "",
    },
    "Data": {
        "load_dataset": "",
        "Dataset": "class_names image_paths warnings",
        "BoxTable": "from_detections to_columns",
    },
    "Keras": dict.fromkeys(("load_model", "Batches", "MeanAveragePrecision"), "")
    | {"YoloLoss": "terms", "layers.DecodeBoxes": "", "layers.NonMaxSuppression": ""},
    "Commands": dict.fromkeys(
        ("convert", "detect", "evaluate", "write_report", "thresholds", "compare", "combine", "train"), ""
    )
    | dict.fromkeys(("prune", "anchors.fit", "anchors.show", "quantize", "export", "probe"), "")
    | dict.fromkeys(("labels.check", "labels.split", "labels.convert", "app", "Yolo3Error"), ""),
}
SHARED_KEYWORDS = (ModelOptions, ScoringOptions, yolo3.labels.LabelOptions)
RESULTS = {
    yolo3.Evaluation: "map coco classes counts proposals explanation to_columns as_dict",
    DetectionRun: "",
    Picked: "",
    Comparison: "warnings to_columns as_dict",
    Training: "best_epoch",
    Pruning: "speedup",
    Figures: "",
    ModelFile: "",
    Check: "",
    Quantization: "",
    Probe: "",
    yolo3.anchors.FittedAnchors: "is_worthwhile",
    yolo3.labels.LabelCheck: "",
    yolo3.labels.WrittenLabels: "",
}


def signature(name: str, function: Any) -> str:
    """Without the types, except for the result and the shared keywords."""
    given = inspect.signature(function)
    kept = [each.replace(annotation=each.empty) for each in given.parameters.values() if each.name != "self"]
    text = f"{name}{given.replace(parameters=kept, return_annotation=given.empty)}"
    if "options" in given.parameters:
        text = text.replace("**options", f"**{given.parameters['options'].annotation.__args__[0].__name__}")
    if inspect.isclass(function) or given.return_annotation in (given.empty, None):
        return text
    result = re.sub(r"\w+\.|['~]", "", inspect.formatannotation(given.return_annotation))
    return f"{text} -> {result}"


def markdown(documented: Any) -> str:
    """The docstring, with its Args or Attributes as a table."""
    text, *table = re.split(r"\n\n(Args|Attributes):\n", inspect.getdoc(documented) or "")
    if not table:
        return text
    kind, entries = table
    rows = [f"| {'Argument' if kind == 'Args' else 'Attribute'} | Meaning |", "| --- | --- |"]
    for entry in re.split(r"\n(?=    \S)", entries):
        names, _, meaning = " ".join(entry.split()).partition(": ")
        rows.append(f"| `{names.replace(', ', '`, `')}` | {meaning} |")
    return "\n".join([text, "", *rows])


def entry(name: str, documented: Any, members: str = "", is_called: bool = True) -> Iterator[str]:
    yield f"### {name}"
    if is_called and documented not in (yolo3.Dataset, yolo3.Yolo3Error):
        yield f"`{signature(name, documented)}`"
    yield markdown(documented)
    for member_name in members.split():
        member = getattr(documented, member_name)
        is_property = isinstance(member, property | cached_property)
        title = f".{member_name}" if is_property else signature(f".{member_name}", member)
        yield f"**`{title}`**: {markdown(member)}"


def page() -> str:
    parts = [INTRODUCTION.strip()]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name, members in names.items():
            module, _, last = name.rpartition(".")
            parts += entry(name, getattr(getattr(yolo3, module) if module else yolo3, last), members)
    parts.append("## Shared keywords")
    for options in SHARED_KEYWORDS:
        parts += entry(options.__name__, options, is_called=False)
    parts.append("## Results")
    for result, members in RESULTS.items():
        parts += entry(result.__name__, result, members, is_called=False)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

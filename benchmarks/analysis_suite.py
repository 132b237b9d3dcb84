"""Suspect labels beside cleanlab, `combine` beside ensemble-boxes, and the cost of the whole report."""

import sys
from pathlib import Path

import inputs
from harness import DATA, HERE, compare, last_json, map_in, peer, run, side_by_side, table, yolo3
from inputs import TINY, VOC
from training_suites import BCCD, trained

MODELS = {
    "tiny": [TINY],
    "starter": ["starter"],
    "xl": [DATA / "darknet/yolo-fastest-1.1-xl.weights", "--classes", DATA / "darknet/coco.names"],
}


def _run(name: str, images: Path, *model: object) -> Path:
    if not (output := Path(f"run-{name}")).exists():
        run(yolo3("detect", "--images", images, "--model", *model, "--no-draw", "--output", output))
    return output


def _map(detections: str) -> str:
    return map_in(run(yolo3("evaluate", "--ground-truth", VOC, "--detections", detections, "--no-report")))


def analysis(rounds: int) -> None:
    runs = [_run(name, VOC / "JPEGImages", *model) for name, model in MODELS.items()]
    for some in (runs[:2], runs):
        commands = {
            "yolo3": yolo3("combine", *some, "--output", "combined"),
            "ensemble-boxes": peer("fusion", "fused", *(each / "detections" for each in some)),
        }
        timings = side_by_side(commands, 3 * rounds)
        compare(f"Combining {len(some)} runs", timings, {"yolo3": _map("combined"), "ensemble-boxes": _map("fused")})

    large = inputs.scoring_set(5000)
    command = ["evaluate", "--ground-truth", large / "gt.json", "--detections", large / "detections.json"]
    ways = {"--no-report": ["--no-report"], "with --json": ["--no-report", "--json", "score.json"]}
    ways["everything"] = ["--json", "score.json", "--output", "report"]
    compare("500,000 detections", side_by_side({name: yolo3(*command, *more) for name, more in ways.items()}, rounds))

    cells = _run("bccd", BCCD / "JPEGImages", trained(BCCD)[0] / "best.keras")
    rows = []
    for name, labels, found in (("VOC", VOC, runs[0]), ("BCCD", BCCD / "Annotations", cells)):
        hits = last_json([sys.executable, HERE / "planted.py", labels, found])
        rows += [(name, tool, *counts, f"{sum(counts):.1f}") for tool, counts in hits.items()]
    table("Of 15 planted mistakes, in the first 15 images", ["Set", "Tool", "Missing", "Class", "Box", "All"], rows)

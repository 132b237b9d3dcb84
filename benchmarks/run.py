"""Times yolo3 beside the tools that a user could pick instead. With no suite named, it runs all the usual ones."""

import argparse
import os
from pathlib import Path
from tempfile import gettempdir

import analysis_suite
import gpu_suite
import large_scoring
import suites
import training_suites

USUAL = (
    "detection",
    "family",
    "deploy",
    "startup",
    "int8",
    "photographs",
    "around",
    "video",
    "scoring",
    "scaling",
    "readers",
    "breadth",
)
ON_REQUEST = ("step", "training", "pruning", "analysis", "large_scoring", "gpu", "cluster", "soak")
SUITES = vars(suites) | vars(training_suites) | vars(gpu_suite) | vars(large_scoring) | vars(analysis_suite)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join((*USUAL, *ON_REQUEST)))
    parser.add_argument("--rounds", type=int, default=1, help="of each long run; the median counts")
    parser.add_argument(
        "--work", type=Path, default=Path(gettempdir(), "yolo3-benchmarks"), help="for inputs and outputs"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - {*USUAL, *ON_REQUEST}:
        parser.error(f"there is no suite {unknown.pop()}")
    work = arguments.work.resolve()
    if work.is_dir() and any(work.iterdir()) and not (work / ".yolo3-benchmarks").exists():
        parser.error(f"{work} holds other files; give an empty folder")
    work.mkdir(parents=True, exist_ok=True)
    (work / ".yolo3-benchmarks").touch()
    os.chdir(work)
    os.environ.update(YOLO3_OFFLINE="1", YOLO3_CACHE=str(work / "cache"), ORT_DISABLE_TELEMETRY="1")
    for name in arguments.suites or USUAL:
        SUITES[name](arguments.rounds)

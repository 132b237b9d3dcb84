"""Times whole processes side by side, and prints Markdown tables."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
SHARED = Path(os.environ.get("YOLO3_TEST_DATA") or HERE.parent.parent / "shared").resolve()
DATA = SHARED / "data"
Command = Sequence[object]


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def yolo3(*arguments: object) -> Command:
    return [sys.executable, "-m", "yolo3", *arguments]


def peer(name: str, *arguments: object, python: str = sys.executable) -> Command:
    return [python, HERE / "peers" / f"{name}.py", *arguments]


def run(command: Command) -> Timing:
    """Wall time from start to exit, and the peak resident memory."""
    with Path("process.log").open("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if status:
        raise SystemExit(f"{command} failed:\n{output}")
    return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output)


def last_json(command: Command) -> dict:
    return json.loads(run(command).output.splitlines()[-1])


def in_process(name: str, *arguments: object) -> dict[str, float]:
    return last_json([sys.executable, HERE / "in_process.py", name, *arguments])


def map_in(timing: Timing) -> str:
    return "mAP " + re.findall(r"mAP = ([\d.]+)", timing.output)[-1]


def side_by_side(
    commands: Mapping[str, Command], rounds: int, before: Callable[[], None] = lambda: None
) -> dict[str, Timing]:
    """The commands take turns, so that a slow minute hits them all. Each gets its median time."""
    timings = []
    for _ in range(rounds):
        before()
        timings.append({name: run(command) for name, command in commands.items()})
    return {
        name: timings[-1][name]._replace(seconds=statistics.median(each[name].seconds for each in timings))
        for name in commands
    }


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def compare(title: str, timings: Mapping[str, Timing], notes: Mapping[str, str] | None = None) -> None:
    """The first is ours."""
    ours = next(iter(timings.values())).seconds
    rows = [(name, each, f"{each.seconds / ours:.2f}x", (notes or {}).get(name, "")) for name, each in timings.items()]
    table(title, ["Program", "Time and peak memory", "Against the first", ""], rows)

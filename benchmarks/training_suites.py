"""The suites that train. A model is trained once, and kept in the working folder."""

import re
import statistics
import sys
from pathlib import Path

import inputs
from harness import DATA, compare, in_process, last_json, map_in, peer, run, side_by_side, table, yolo3
from inputs import TINY

BCCD = DATA / "bccd"


def trained(data: Path, *more: object, seed: int = 0) -> tuple[Path, str]:
    """The folder, and what the training took."""
    folder = Path(f"trained-{data.name}-{seed}")
    if not (note := folder.with_suffix(".txt")).exists():
        command = yolo3("train", "--data", data, "--model", TINY, "--seed", seed, "--output", folder, "--force", *more)
        note.write_text(str(run(command)))
    return folder, note.read_text()


def _test_map(model: Path, data: Path) -> float:
    run(yolo3("detect", "--images", data, "--split", "test", "--model", model, "--no-draw", "--output", "tested"))
    return float(map_in(run(yolo3("evaluate", "--detections", "tested", "--no-report"))).split()[-1])


def step(rounds: int) -> None:
    """It needs PyTorch."""
    rows = []
    for name, model in (("tiny", TINY), ("starter", "starter")):
        times = []
        for _ in range(rounds):
            ours = in_process("training_step", model, BCCD, "auto")
            theirs = last_json(peer("pytorch_training", "start.keras", "batch.npz"))
            times.append((ours["step"], in_process("training_step", model, BCCD, "float32")["step"], theirs["step"]))
        medians = [statistics.median(each) for each in zip(*times, strict=True)]
        rows.append((name, *(f"{each:.3f} s" for each in medians), f"{medians[2] / medians[0]:.2f}x"))
    table("A training step on 8 images", ["Model", "yolo3", "yolo3 in float32", "PyTorch", "Ratio"], rows)


def training(rounds: int) -> None:
    rows = []
    for seed in range(3):
        folder, cost = trained(BCCD, seed=seed)
        rows.append((seed, cost, *(_test_map(folder / name, BCCD) for name in ("best.keras", "last.keras"))))
    mean = f"{statistics.mean(row[2] for row in rows):.2f}"
    table(
        "`train` on BCCD",
        ["Seed", "Time and peak memory", "Test mAP", "Of last.keras"],
        [*rows, ("Mean", "", mean, "")],
    )


def pruning(rounds: int) -> None:
    for data, more in ((BCCD, ()), (inputs.traffic(), ("--epochs", 6))):
        original = trained(data, *more)[0] / "best.keras"
        pruned = Path(f"pruned-{data.name}/best.keras")
        took = run(yolo3("prune", "--model", original, "--data", data, "--output", pruned.parent, "--force"))
        print(
            "\n".join(re.findall(r"^(?:Round|The original|Before|After).*", took.output, re.MULTILINE)), file=sys.stderr
        )
        _time_pruned(original, pruned, data, rounds, str(took))


def _time_pruned(original: Path, pruned: Path, data: Path, rounds: int, cost: str) -> None:
    images = inputs.linked_images(data.name, 2000)
    run(yolo3("export", "--model", original, "--fixed-size", "--output", "original.onnx"))
    models = {"yolo3, pruned": pruned, "yolo3, original": original}
    commands = {
        name: yolo3("detect", "--images", images, "--model", model, "--no-draw", "--output", model.parent.name + "-run")
        for name, model in models.items()
    }
    commands["openvino, original"] = peer("detect", "openvino", "original.onnx", "trained-tiny", images, "loop", 0.005)
    rates = in_process("networks_in_turns", images, *models.values())
    notes = {
        name: f"test mAP {_test_map(model, data)}; the network alone {rates[str(model)]:.0f} a second"
        for name, model in models.items()
    }
    compare(f"{data.name}, 2,000 images; `prune` took {cost}", side_by_side(commands, rounds), notes)

"""Weighted box fusion with ensemble-boxes, from txt folders to a txt folder: fusion.py OUTPUT FOLDER FOLDER..."""

import sys
from pathlib import Path

import numpy as np
from ensemble_boxes import weighted_boxes_fusion

SIDE = 10_000  # it wants fractions, and IoU does not depend on the scale


def main(output: Path, *folders: Path) -> None:
    output.mkdir(exist_ok=True)
    ids: dict[str, int] = {}
    for path in sorted(folders[0].iterdir()):
        sides = [[line.split() for line in (folder / path.name).read_text().splitlines()] for folder in folders]
        values = [np.array([row[1:] for row in rows], float).reshape(-1, 5) for rows in sides]
        labels = [[ids.setdefault(row[0], len(ids)) for row in rows] for rows in sides]
        fused = weighted_boxes_fusion([each[:, 1:] / SIDE for each in values], [each[:, 0] for each in values], labels)
        names = list(ids)
        lines = (
            f"{names[int(label)]} {score:.6f} {' '.join(f'{corner * SIDE:.2f}' for corner in box)}\n"
            for box, score, label in zip(*fused, strict=True)
        )
        (output / path.name).write_text("".join(lines))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

"""Runs TensorFlow's exports in a process of their own.

There Keras has the TensorFlow backend, whichever the user chose, and the converter's reports stay off the terminal.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.images import Pixels
from yolo3.models.exported import GraphFormat, Recipe
from yolo3.models.network import Network


def write_with_tensorflow(
    network: Network, recipe: Recipe, graph_format: GraphFormat, path: Path, calibration: Sequence[Pixels] = ()
) -> None:
    job = pickle.dumps((replace(network, weights=list(network.weights)), recipe, graph_format, path, calibration))
    settings = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=job, env=os.environ | settings, capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        reason = (
            lines[-1][:300] if lines and done.returncode > 0 else f"its process ended with status {done.returncode}"
        )
        raise Yolo3Error(f"TensorFlow could not export {network.name}: {reason}") from RuntimeError("\n".join(lines))


def write_in_this_process(
    network: Network, recipe: Recipe, graph_format: GraphFormat, path: Path, calibration: Sequence[Pixels]
) -> None:
    from yolo3.deploy.litert import write_litert
    from yolo3.deploy.savedmodel import write_savedmodel
    from yolo3.deploy.tensorflow_graphs import Stages

    if graph_format == "litert":
        write_litert(Stages(network, recipe), path, calibration)
    else:
        write_savedmodel(Stages(network, recipe), path)


if __name__ == "__main__":
    write_in_this_process(*pickle.load(sys.stdin.buffer))

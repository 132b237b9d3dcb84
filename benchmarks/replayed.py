"""A yolo3 command with an engine that takes no time: replayed.py RECORDING ARGUMENTS

The first run records the real engine's raw outputs, and later runs replay them. So all the rest has its usual work.
"""

import pickle
import sys
import zlib
from pathlib import Path

from yolo3.cli import launch, main
from yolo3.inference import engines
from yolo3.inference.decoding import likely_cells
from yolo3.inference.engines import handle
from yolo3.parallel import usable_cores

recording = Path(sys.argv.pop(1))
outputs = pickle.loads(recording.read_bytes()) if recording.exists() else {}


class Replay(engines.Engine):
    name, precision = "replay", "float32"

    def __init__(self, network, settings) -> None:
        self.heads = network.heads
        self.parallel_images = max(min(usable_cores(), 2), usable_cores() // 4)  # as OpenVINO's
        self.real = None if outputs else engines.start_engine(network, settings)

    def look(self, canvases, min_scores):
        return [likely_cells(self.raw(canvas), self.heads, canvas, min_scores) for canvas in canvases]

    def raw(self, canvas):
        key = zlib.crc32(canvas[len(canvas) // 2])
        if self.real:
            outputs[key] = [head[0] for head in self.real.run(canvas[None])]
        return outputs[key]


handle.start_engine = Replay
if outputs:
    launch()
main(sys.argv[1:])
recording.write_bytes(pickle.dumps(outputs))

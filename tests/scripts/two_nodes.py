"""Runs a command on a Ray cluster of two nodes, and kills a worker on the way."""

import os
import signal
import sys

import ray
from ray.cluster_utils import Cluster

from yolo3.cli import main
from yolo3.inference.runs.recording import Recorder

node = {"num_cpus": 1, "object_store_memory": 100 << 20}
nodes = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, **node})
nodes.add_node(**node)
add = Recorder.add


def add_and_kill(self, position, *rest):
    if position == 100:
        workers = ray._private.state.actors().values()
        assert len({worker["Address"]["NodeID"] for worker in workers}) == 2
        os.kill(next(iter(workers))["Pid"], signal.SIGKILL)
    add(self, position, *rest)


Recorder.add = add_and_kill
try:
    sys.exit(main([*sys.argv[1:], "--cluster", nodes.address]))
finally:
    nodes.shutdown()

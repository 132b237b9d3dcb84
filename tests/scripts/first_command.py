"""Detects and evaluates, and fails at any connection, fork, or import of TensorFlow or telemetry."""

import sys


def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "os.fork"):
        raise SystemExit(event)


sys.addaudithook(refuse)
from yolo3.cli import main  # noqa: E402 (the hook must see the import)

assert main(["detect", "--images", sys.argv[1]]) == main(["evaluate"]) == 0
assert not {"tensorflow", "keras", "openvino_telemetry"} & set(sys.modules)

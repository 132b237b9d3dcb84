"""Runs a command, and dies without any clean-up at the nth change to the file system."""

import os
import signal
import sys

left = int(sys.argv[1])


def count(event, arguments):
    global left
    changes = event in ("os.rename", "os.remove") or (event == "open" and arguments[1] != "r")
    if changes and "result" in str(arguments[0]):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(count)
from yolo3.cli import main  # noqa: E402 (the hook must see the import)

main(sys.argv[2:])

"""Runs a command whose engine never returns, and sends it Ctrl-C."""

import signal
import threading

from yolo3.cli import launch
from yolo3.inference.runs.processing import Processor


def read(self, path):
    if path == min(path.parent.iterdir()):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    threading.Event().wait()


Processor.read = read
signal.signal(signal.SIGINT, signal.default_int_handler)
launch()

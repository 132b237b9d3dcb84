"""Serves the app for two seconds."""

import time

from yolo3 import YOLO
from yolo3.apps.gradio_app import serving

with serving(YOLO("starter")):
    time.sleep(2)

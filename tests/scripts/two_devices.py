"""Runs a command with two virtual CPU devices in the place of GPUs: two_devices.py ARGUMENT..."""

import sys

from yolo3.cli import main
from yolo3.models.keras.keras_import import backend_name, keras
from yolo3.training import devices

if backend_name() == "tensorflow":
    import tensorflow as tf

    processor = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(processor, [tf.config.LogicalDeviceConfiguration()] * 2)
    devices.gpus = lambda: ["CPU:0", "CPU:1"]
else:
    devices.gpus = lambda: keras.distribution.list_devices("cpu")
sys.exit(main(sys.argv[1:]))

"""Runs m.cfg and m.weights on blobs.npy in Darknet's own library: darknet_boxes.py LIBRARY CLASSES

It writes rows.npy, (images, boxes, 4 + classes): centre and size in input pixels, then each class's score.
"""

import ctypes as c
import sys

import numpy as np

Floats = c.POINTER(c.c_float)


class Detection(c.Structure):
    _fields_ = (
        *(("box", c.c_float * 4), ("classes", c.c_int), ("scores", Floats)),
        *(("mask", Floats), ("objectness", c.c_float), ("sort_class", c.c_int)),
    )


darknet = c.CDLL(sys.argv[1])
darknet.load_network.restype = c.c_void_p
darknet.get_network_boxes.restype = c.POINTER(Detection)
network = c.c_void_p(darknet.load_network(b"m.cfg", b"m.weights", 0))
classes, images = int(sys.argv[2]), []
for blob in np.load("blobs.npy"):
    blob, count, (height, width) = np.ascontiguousarray(blob, np.float32), c.c_int(), blob.shape[1:]
    darknet.network_predict(network, blob.ctypes.data_as(Floats))
    found = darknet.get_network_boxes(network, width, height, c.c_float(0), c.c_float(0), None, 0, c.byref(count))
    images.append([[*each.box, *each.scores[:classes]] for each in found[: count.value]])
np.save("rows.npy", images)

"""Runs m.cfg and m.weights on blob.npy in OpenCV 4, and writes rows.npy."""

import cv2
import numpy as np

net = cv2.dnn.readNetFromDarknet("m.cfg", "m.weights")
net.setInput(np.load("blob.npy"))
np.save("rows.npy", np.concatenate(net.forward(net.getUnconnectedOutLayersNames())))

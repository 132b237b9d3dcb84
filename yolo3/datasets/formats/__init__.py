"""One module for each format of labels or detections."""

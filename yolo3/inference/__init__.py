"""From pixels to detections: prepare, run, decode, suppress, restore."""

"""Data sets and detections on disk: finding, reading, checking, splitting and converting them."""

"""Labels and detections on disk: one module for each format, and the pairing of the two sides."""

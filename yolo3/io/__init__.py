"""Files, images, video, the output folder and run records."""

"""A `detect` run over images or a video, with its output folder."""

"""The same as `yolo3 anchors`."""

from yolo3.cli import launch

if __name__ == "__main__":
    launch("anchors")

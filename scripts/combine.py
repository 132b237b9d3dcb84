"""The same as `yolo3 combine`."""

from yolo3.cli import launch

if __name__ == "__main__":
    launch("combine")

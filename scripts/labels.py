"""The same as `yolo3 labels`."""

from yolo3.cli import launch

if __name__ == "__main__":
    launch("labels")

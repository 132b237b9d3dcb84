"""The same as `yolo3 detect`."""

from yolo3.cli import launch

if __name__ == "__main__":
    launch("detect")

"""The same as `yolo3 export`."""

from yolo3.cli import launch

if __name__ == "__main__":
    launch("export")

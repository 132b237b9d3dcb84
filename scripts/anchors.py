"""The same as `yolo3 anchors`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["anchors", *sys.argv[1:]]))

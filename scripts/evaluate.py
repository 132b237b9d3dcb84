"""The same as `yolo3 evaluate`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))

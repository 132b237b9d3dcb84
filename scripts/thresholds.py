"""The same as `yolo3 thresholds`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["thresholds", *sys.argv[1:]]))

"""The same as `yolo3 export`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))

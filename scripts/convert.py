"""The same as `yolo3 convert`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["convert", *sys.argv[1:]]))

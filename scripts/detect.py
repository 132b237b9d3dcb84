"""The same as `yolo3 detect`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["detect", *sys.argv[1:]]))

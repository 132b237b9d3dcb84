"""The same as `yolo3 train`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

"""The same as `yolo3 labels`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["labels", *sys.argv[1:]]))

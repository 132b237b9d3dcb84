"""The same as `yolo3 app`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["app", *sys.argv[1:]]))

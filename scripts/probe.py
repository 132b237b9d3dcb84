"""The same as `yolo3 probe`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["probe", *sys.argv[1:]]))

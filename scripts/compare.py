"""The same as `yolo3 compare`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["compare", *sys.argv[1:]]))

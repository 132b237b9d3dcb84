"""The same as `yolo3 quantize`."""

import sys

from yolo3.cli import main

if __name__ == "__main__":
    sys.exit(main(["quantize", *sys.argv[1:]]))

"""Only decodes a folder of JPEGs to arrays, on every core: decode.py pillow|opencv|simplejpeg IMAGES"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

if sys.argv[1] == "opencv":
    from cv2 import imread as read
elif sys.argv[1] == "simplejpeg":
    from simplejpeg import decode_jpeg

    def read(path: str) -> np.ndarray:
        return decode_jpeg(Path(path).read_bytes())
else:
    from PIL import Image

    def read(path: str) -> np.ndarray:
        with Image.open(path) as image:
            return np.asarray(image)


paths, cores = [str(path) for path in sorted(Path(sys.argv[2]).iterdir())], len(os.sched_getaffinity(0))
with ThreadPoolExecutor(cores) as threads:
    assert all(threads.map(lambda core: all(read(path).size for path in paths[core::cores]), range(cores)))

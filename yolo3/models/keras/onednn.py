"""Whether TensorFlow runs on oneDNN's kernels. It reads this setting once, when it is imported.

They train nearly twice as fast. But without AVX-512, TensorFlow 2.22 gives a batch of one image to oneDNN's reference
code, which is 200 times slower.
"""

import os
import platform

import cv2

_AVX512 = 256  # OpenCV's CV_CPU_AVX512_SKX, which its Python module does not name


def choose_kernels(has_only_larger_batches: bool = False) -> None:
    """What the user has set stays, and so does the first choice."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        is_safe = has_only_larger_batches or cv2.checkHardwareSupport(_AVX512)
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(is_safe)))

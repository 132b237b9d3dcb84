"""Each object as an image of its own, in a folder for its class."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image

from yolo3.io.images import Pixels
from yolo3.structures.detections import NO_TRACK, Detections

_QUALITY = 95
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$|^$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
_LONGEST_NAME = 60


def cut_out(pixels: Pixels, found: Detections) -> list[bytes]:
    """JPEG files of every pixel that a box touches."""
    files, last = [], np.subtract(pixels.shape[1::-1], 1)
    for box in found.boxes:
        left, top = np.minimum(np.floor(box[:2]), last).astype(int)
        right, bottom = np.ceil(box[2:]).astype(int)
        encoded = BytesIO()
        crop = pixels[top : max(bottom, top + 1), left : max(right, left + 1)]
        Image.fromarray(crop).save(encoded, "JPEG", quality=_QUALITY)
        files.append(encoded.getvalue())
    return files


def crop_names(image_name: str, found: Detections) -> list[str]:
    """The number is the object's place in its image, best first."""
    folders, names = _class_folders(tuple(found.class_names)), []
    for row, class_id in enumerate(found.class_ids.tolist()):
        track = "" if found.track_ids is None or found.track_ids[row] == NO_TRACK else f"_id{found.track_ids[row]}"
        names.append(f"crops/{folders[class_id]}/{image_name}_{row + 1}{track}.jpg")
    return names


@cache
def _class_folders(class_names: Sequence[str]) -> list[str]:
    """Names that every file system takes, and tells apart."""
    safe = [_UNSAFE.sub("_", name[:_LONGEST_NAME]) for name in class_names]
    counts = Counter(name.casefold() for name in safe)
    return [name if counts[name.casefold()] == 1 else f"{name}-{class_id}" for class_id, name in enumerate(safe)]

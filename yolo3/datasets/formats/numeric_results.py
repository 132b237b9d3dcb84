"""Decodes COCO results with numeric ids into NumPy arrays, without a Python loop over the records.

msgspec decodes JSON quickly, but it gives one Python object for each record, and copying their fields into arrays
is slow. So the objects are encoded again, as MessagePack. There every float takes nine bytes, so all records have
the same size and layout, and NumPy can read the bytes as a structured array.
"""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from yolo3.datasets.formats.json_pieces import Pieces
from yolo3.structures.boxes import Doubles, Indices

_EXACT_INTEGERS = 2**53  # a float holds every integer below this
_SHORTEST_RECORD = len('{"image_id":1,"category_id":1,"bbox":[1,1,1,1],"score":1}')


class ResultColumns(NamedTuple):
    image_ids: Indices
    category_ids: Indices
    xywh: Doubles
    scores: Doubles


class _Record(msgspec.Struct, gc=False):
    """The ids are floats because the size of an integer in MessagePack depends on its value."""

    image_id: float
    category_id: float
    bbox: tuple[float, float, float, float]
    score: float


# The bytes of a `_Record` in MessagePack. A map, a key, an array and a float each start with a one-byte tag.
_PACKED_FLOAT = np.dtype([("tag", "u1"), ("value", ">f8")])
_PACKED_RECORD = np.dtype(
    [
        ("map_tag", "u1"),
        ("image_id_key", "S", 1 + len("image_id")),
        ("image_id", _PACKED_FLOAT),
        ("category_id_key", "S", 1 + len("category_id")),
        ("category_id", _PACKED_FLOAT),
        ("bbox_key", "S", 1 + len("bbox")),
        ("array_tag", "u1"),
        ("bbox", _PACKED_FLOAT, 4),
        ("score_key", "S", 1 + len("score")),
        ("score", _PACKED_FLOAT),
    ]
)


def decode_numeric_results(pieces: Pieces) -> ResultColumns:
    """Raises ValueError if a record is invalid, or an id is not an integer."""
    most = pieces.size // _SHORTEST_RECORD  # the rows that stay unused take no memory
    image_ids, category_ids, xywh, scores = np.empty(most), np.empty(most), np.empty((most, 4)), np.empty(most)
    count = 0
    for piece in pieces:
        fields = _fields(piece)
        rows = slice(count, count + len(fields))
        image_ids[rows] = fields["image_id"]["value"]
        category_ids[rows] = fields["category_id"]["value"]
        for column in range(4):  # three times as fast as all four at once
            xywh[rows, column] = fields["bbox"]["value"][:, column]
        scores[rows] = fields["score"]["value"]
        count += len(fields)
    image_ids, category_ids = image_ids[:count], category_ids[:count]
    return ResultColumns(_as_integers(image_ids), _as_integers(category_ids), xywh[:count], scores[:count])


def _fields(json_array: bytearray) -> NDArray[np.void]:
    records = msgspec.json.decode(json_array, type=list[_Record])
    packed = msgspec.msgpack.encode(records)
    header_size = len(packed) - len(records) * _PACKED_RECORD.itemsize
    return np.frombuffer(packed, _PACKED_RECORD, offset=header_size)


def _as_integers(ids: Doubles) -> Indices:
    if max(ids.max(initial=0), -ids.min(initial=0)) < _EXACT_INTEGERS:
        integers = ids.astype(np.int64)
        if (integers == ids).all():
            return integers
    raise ValueError("an id is not an integer that a float holds exactly")

"""Decodes COCO results with numeric ids into NumPy arrays, without a Python loop over the records.

msgspec decodes JSON quickly, but it gives one Python object for each record, and copying their fields into arrays
is slow. So the objects are encoded again, as MessagePack. There every float takes nine bytes, so all records have
the same size and layout, and NumPy can read the bytes as a structured array.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from yolo3.structures.boxes import Doubles, Indices

_EXACT_INTEGERS = 2**53  # a float holds every integer below this


class NumericResults(NamedTuple):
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


def decode_numeric_results(json_arrays: Iterable[bytes]) -> NumericResults:
    """The records of one or more JSON arrays. Raises ValueError if a record is invalid, or an id is not an integer."""
    columns = np.concatenate([_columns(json_array) for json_array in json_arrays], axis=1)
    (image_ids, category_ids, scores), xywh = columns[:3], columns[3:].T
    return NumericResults(_as_integers(image_ids), _as_integers(category_ids), xywh, scores.copy())


def _columns(json_array: bytes) -> Doubles:
    """(7, records): the two ids, the score and the box."""
    records = msgspec.json.decode(json_array, type=list[_Record])
    packed = msgspec.msgpack.encode(records)
    header_size = len(packed) - len(records) * _PACKED_RECORD.itemsize
    fields = np.frombuffer(packed, _PACKED_RECORD, offset=header_size)
    numbers = [fields[name]["value"] for name in ("image_id", "category_id", "score")]
    return np.array([*numbers, *fields["bbox"]["value"].T], np.float64)


def _as_integers(ids: Doubles) -> Indices:
    integers = ids.clip(-_EXACT_INTEGERS, _EXACT_INTEGERS).astype(np.int64)
    if (integers != ids).any() or np.abs(integers).max(initial=0) >= _EXACT_INTEGERS:
        raise ValueError("an id is not an integer that a float holds exactly")
    return integers

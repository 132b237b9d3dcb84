"""Cuts a file with one long JSON array of objects into short arrays, which can be decoded apart from each other.

A cut is made wherever the bytes look like the gap between two objects. If that is really inside an object, the piece
before it is not valid JSON. So if all pieces decode, they hold exactly the file's objects.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from yolo3.io.forks import forked_map, process_count

_PIECE_BYTES = 1 << 18  # the objects of one piece fit the processor's cache
_SEARCHED_BYTES = 1 << 12  # for each cut
_PIECES_WORTH_A_SHARE = 16
_SHARES_PER_CORE = 8  # so that the cores finish at about the same time
_GAP = re.compile(rb"}\s*(,)\s*{")


@dataclass(frozen=True)
class Pieces:
    """Some consecutive pieces of a file."""

    path: Path
    cuts: list[int]  # the positions of commas, or else of the file's first and last byte
    file_size: int

    @property
    def size(self) -> int:
        return self.cuts[-1] + 1 - self.cuts[0]

    def __iter__(self) -> Iterator[bytearray]:
        with self.path.open("rb") as file:
            for first, last in pairwise(self.cuts):
                piece = bytearray(last + 1 - first)
                file.seek(first)
                file.readinto(piece)
                if first > 0:
                    piece[0] = ord("[")
                if last < self.file_size - 1:
                    piece[-1] = ord("]")
                yield piece


def decode_in_shares[R](decode: Callable[[Pieces], R], path: Path) -> list[R]:
    """A result for each share of the file, in order. The cores decode the shares of a large file side by side."""
    size = path.stat().st_size
    cuts = [0, *_commas(path, size), size - 1]
    pieces = len(cuts) - 1
    cores = process_count()
    shares = 1 if cores == 1 else max(1, min(_SHARES_PER_CORE * cores, pieces // _PIECES_WORTH_A_SHARE))
    bounds = [pieces * share // shares for share in range(shares + 1)]
    return forked_map(decode, [Pieces(path, cuts[low : high + 1], size) for low, high in pairwise(bounds)])


def _commas(path: Path, size: int) -> Iterator[int]:
    with path.open("rb", buffering=0) as file:
        for start in range(_PIECE_BYTES, size, _PIECE_BYTES):
            file.seek(start)
            if gap := _GAP.search(file.read(min(_SEARCHED_BYTES, _PIECE_BYTES))):
                yield start + gap.start(1)

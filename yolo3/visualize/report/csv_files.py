"""The report's tables as CSV files."""

import csv
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from functools import cache
from io import StringIO
from typing import Any, get_args

import msgspec
import numpy as np

from yolo3.datasets.formats.csv_rows import as_text
from yolo3.evaluation.result import Evaluation, Table

_ROWS_AT_ONCE = 20_000
_DECIMALS = 6


def csv_files(result: Evaluation) -> dict[str, bytes]:
    return {f"{table}.csv": _encoded(result.to_columns(table)) for table in get_args(Table)}


def _encoded(columns: Mapping[str, Any]) -> bytes:
    pieces = [text.encode(errors="replace") for text in _texts(columns)]
    mark = b"" if all(piece.isascii() for piece in pieces) else BOM_UTF8  # Excel needs it to read UTF-8
    return b"".join([mark, *pieces])


def _texts(columns: Mapping[str, Any]) -> Iterator[str]:
    yield ",".join(columns) + "\r\n"
    for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
        cells = [_cells(column[start : start + _ROWS_AT_ONCE]) for column in columns.values()]
        yield "\r\n".join(map(",".join, zip(*cells, strict=True))) + "\r\n"


def _cells(values: Any) -> list[str]:
    if isinstance(values, np.ndarray):  # msgspec spells numbers ten times as fast as Python does
        return msgspec.json.encode(values.round(_DECIMALS).tolist()).decode()[1:-1].replace("null", "").split(",")
    return list(map(cache(_cell), values))


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = StringIO()
    csv.writer(text).writerow([as_text(value)])
    return text.getvalue().removesuffix("\r\n")

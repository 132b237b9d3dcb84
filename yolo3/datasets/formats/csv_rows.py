"""CSV files with named columns, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.files import MAX_DATA_SET_BYTES, read_text

Columns = Mapping[str, Sequence[str]]  # each column's accepted titles, in lower case and without _ or spaces

_TITLE_LINES = 20
_THOUSANDS = re.compile(r"-?[1-9]\d?[.,]\d{3}")  # no image has 100,000 pixels a side
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def _title(cell: str) -> str:
    return re.sub(r"[\s_\-\"']", "", cell).lower()


def find_header(lines: Sequence[str], required: Columns) -> tuple[int, str] | None:
    """The header's position and the delimiter. A title may stand above it."""
    for position, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t|":
            titles = set(map(_title, line.split(delimiter)))
            if all(titles.intersection(spellings) for spellings in required.values()):
                return position, delimiter
    return None


class CsvRows:
    """Gives each row's cells in the order of `required`, then `optional`. A missing cell is empty."""

    def __init__(self, path: Path, encoding: str, required: Columns, optional: Columns) -> None:
        self._path = path
        self._lines = read_text(path, encoding, MAX_DATA_SET_BYTES).splitlines(keepends=True)
        if not (header := find_header(self._lines, required)):
            raise Yolo3Error(f"{path}: needs a header with the columns {', '.join(required)}")
        self._start, self._delimiter = header
        self._columns = {**required, **optional}
        self._line = self._start + 1
        self._decimal_marks: set[str] = set()
        # For "." and ",": the line and the text of a number in which that mark may be a thousands separator.
        self._ambiguous: dict[str, tuple[int, str]] = {}

    def __iter__(self) -> Iterator[list[str]]:
        reader = csv.reader(iter(self._lines[self._start :]), delimiter=self._delimiter, skipinitialspace=True)
        try:
            header = next(reader)
            titles = list(map(_title, header))
            places = [self._place(name, titles) for name in self._columns]
            for cells in reader:
                self._line = self._start + reader.line_num
                if cells == header or not "".join(cells).strip():  # joined files repeat the header
                    continue
                if len(cells) > len(header) and "".join(cells[len(header) :]).strip():
                    raise self.error(f"has {len(cells)} cells, but the header has {len(header)}")
                cells += [""] * (len(header) + 1 - len(cells))
                yield [cells[place].strip() for place in places]
        except csv.Error as error:
            raise self.error(str(error)) from error
        for mark, (line, cell) in self._ambiguous.items():
            if mark not in self._decimal_marks:
                raise self.error(f"{cell} may have decimals or thousands; save without thousands separators", line)

    def _place(self, name: str, titles: list[str]) -> int:
        """A column that is not there is read from the empty cell after the last."""
        title = next((each for each in self._columns[name] if each in titles), None)
        if title and titles.count(title) > 1:
            raise self.error(f"has two columns called {name}")
        return titles.index(title) if title else len(titles)

    def number(self, cell: str) -> float:
        mark = ""
        if "," in cell:
            mark = ","
        elif "." in cell and self._delimiter != ",":
            mark = "."
        if mark and mark not in self._decimal_marks:
            if _THOUSANDS.fullmatch(cell):
                self._ambiguous.setdefault(mark, (self._line, cell))
            else:
                self._decimal_marks.add(mark)
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise self.error(f"found {cell[:40]!r} where a number belongs") from None

    def error(self, message: str, line: int | None = None) -> Yolo3Error:
        return Yolo3Error(f"{self._path}:{line or self._line}: {message}")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()

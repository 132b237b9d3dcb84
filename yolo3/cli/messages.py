"""Shows the library's log records in a terminal, with its keywords spelled as options."""

import logging
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from yolo3.errors import HEADLINES, printable

_KEYWORD = re.compile(r"""`([a-z_]+)(?:=(?:True|['"](\w+)['"]))?`""")


class _Formatter(logging.Formatter):
    def __init__(self, options: Callable[[], Collection[str]]) -> None:
        super().__init__()
        self._options = options

    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return level + printable(_KEYWORD.sub(self._as_option, record.getMessage()))

    def _as_option(self, keyword: re.Match[str]) -> str:
        """`min_score` is --min-score, `force=True` is --force, and `engine='keras'` is --engine keras."""
        name, value = keyword.groups()
        option = "--" + name.replace("_", "-")
        if option not in self._options():
            return keyword[0]
        return f"{option} {value}" if value else option


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stdout if record.name == HEADLINES else sys.stderr
        wipe = "\r\x1b[K" if stream.isatty() else ""  # a progress bar may be on this line
        stream.write(f"{wipe}{self.format(record)}\n")
        stream.flush()


@contextmanager
def showing_messages(options: Callable[[], Collection[str]]) -> Iterator[logging.Logger]:
    """`options` lists every command's options. That is slow, so it is called only if a message names a keyword."""
    log, handler = logging.getLogger("yolo3"), _Handler()
    handler.setFormatter(_Formatter(options))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield log
    finally:
        log.removeHandler(handler)
        log.propagate = True

"""The one user-facing exception, and the wording that messages share."""

from collections.abc import Iterable
from typing import get_args

HEADLINES = "yolo3.headline"  # the logger for lines that belong to a command's output, but come before its result


class Yolo3Error(Exception):
    """A mistake that the user can fix. The message is one line: where, what, and how."""


def counted(count: int, noun: str) -> str:
    """'1 image', '2,000 images', '3 classes'."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def listed(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def parsing_fault(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def require_fraction(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise Yolo3Error(f"{name} is {value:g}, but must lie between 0 and 1")


def require_choice(name: str, value: object, literal: object) -> None:
    if value not in get_args(literal):
        raise Yolo3Error(f"{name} is {value!r}, but must be one of {', '.join(get_args(literal))}")


def printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def require_known_keywords(given: Iterable[str], options: type) -> None:
    """`options` is a TypedDict, whose keys Python does not check at run time."""
    if unknown := [name for name in given if name not in options.__annotations__]:
        raise TypeError(f"got an unexpected keyword argument {listed(map(repr, unknown))}")

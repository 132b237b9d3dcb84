"""One `[section]` of a cfg. Each layer type takes its own keys from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yolo3.errors import Yolo3Error


@dataclass
class Section:
    """The keys are removed as they are read, so the ones that remain were not understood."""

    path: Path
    kind: str
    line: int
    index: int  # the layer's number; [net] has -1
    options: dict[str, tuple[int, str]] = field(default_factory=dict)  # each key's line and value
    warning: str = ""

    def error(self, reason: str, line: int | None = None) -> Yolo3Error:
        return Yolo3Error(f"{self.path}:{line or self.line}: [{self.kind}] {reason}")

    def take[T](self, key: str, parse: Callable[[str], T], default: T | None = None) -> T:
        if key not in self.options:
            if default is None:
                raise self.error(f"needs a value for {key}")
            return default
        line, text = self.options.pop(key)
        try:
            return parse(text)
        except ValueError as error:
            raise self.error(f"{key}={text} is not a valid value", line) from error

    def choice(self, key: str, choices: tuple[str, ...], default: str) -> Any:
        line, text = self.options.pop(key, (self.line, default))
        if text not in choices:
            raise self.error(f"{key}={text} is not implemented; use one of {', '.join(choices)}", line)
        return text

    def layer_number(self, text: str) -> int:
        """A negative number counts back from this layer."""
        return int(text) + self.index if int(text) < 0 else int(text)


def comma_separated(parse: Callable[[str], int]) -> Callable[[str], tuple[int, ...]]:
    return lambda text: tuple(parse(part) for part in text.split(",") if part)

"""The JSON files in which `evaluate` and `compare` give their figures."""

import json
from pathlib import Path
from typing import Any

from yolo3.io.files import PathLike, write_atomically
from yolo3.io.replacing import is_derived, require_replaceable


def check_json_destination(path: PathLike | None, force: bool) -> None:
    require_replaceable([Path(path)] if path else [], force, is_derived)


def write_json(path: PathLike, content: dict[str, Any]) -> None:
    """`content` starts with its "format", by which the file is known as ours."""
    text = json.dumps(content, indent=2, ensure_ascii=False)
    write_atomically(Path(path), text.encode(errors="backslashreplace") + b"\n")

"""JSON and XML files, with their faults in our words."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec

from yolo3.errors import Yolo3Error
from yolo3.io.files import MAX_DATA_SET_BYTES, PathLike, decode_text, read_bytes, read_text

T = TypeVar("T")

_MAX_XML_BYTES = 1 << 30


def read_json(kind: type[T], path: PathLike, encoding: str, what: str) -> T:
    try:
        return msgspec.json.decode(read_text(path, encoding, MAX_DATA_SET_BYTES), type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Yolo3Error(f"{path}: is not {what}: {error}") from error


def json_text(content: object) -> str:
    import json  # unlike msgspec, it can spell file names that are not valid UTF-8

    return json.dumps(content, ensure_ascii=False, indent=1)


@cache
def _etree() -> Any:
    from lxml import etree

    return etree


def xml_parser() -> Any:
    return _etree().XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False)


def read_xml(path: PathLike, encoding: str, parser: Any, root_tag: str, limit: int = _MAX_XML_BYTES) -> Any:
    """The root element."""
    data = read_bytes(path, limit).lstrip()
    if encoding != "utf-8":  # the user's word goes before the file's, which editors leave wrong
        data = re.sub(r"^<\?xml[^>]*>", "", decode_text(data, path, encoding)).encode()
    try:
        root = _etree().fromstring(data, parser)
    except _etree().XMLSyntaxError as error:
        remedy = "; give --encoding, such as gbk" if "encod" in error.msg.lower() else ""
        raise Yolo3Error(f"{path}:{error.lineno}: is not well-formed XML: {error.msg}{remedy}") from error
    if root.tag.lower() != root_tag:
        raise Yolo3Error(f"{path}: starts with <{root.tag}>, but this format starts with <{root_tag}>")
    return root


def xml_text(value: str) -> str:
    """XML cannot hold control characters or stray bytes."""
    return "".join(character if character.isprintable() else "\ufffd" for character in value)

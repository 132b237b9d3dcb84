"""Reads JSON and XML files, and turns the parsers' errors into `Yolo3Error`."""

import re
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from typing import Any

import msgspec

from yolo3.errors import Yolo3Error, parsing_fault
from yolo3.io.files import MAX_DATA_SET_BYTES, PathLike, decode_text, read_bytes, read_text

_MAX_XML_BYTES = 64 << 20  # for one image
_XML_SETTINGS = {"resolve_entities": False, "remove_comments": True, "remove_pis": True, "collect_ids": False}


def read_json[T](kind: type[T], path: PathLike, encoding: str, what: str) -> T:
    try:
        return msgspec.json.decode(read_text(path, encoding, MAX_DATA_SET_BYTES), type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Yolo3Error(f"{path}: is not {what}: {parsing_fault(error)}") from error


def json_text(content: object) -> str:
    import json  # unlike msgspec, it can spell file names that are not valid UTF-8

    return json.dumps(content, ensure_ascii=False, indent=1)


@cache
def _etree() -> Any:
    from lxml import etree

    return etree


def xml_parser() -> Any:
    return _etree().XMLParser(**_XML_SETTINGS)


def read_xml(path: PathLike, encoding: str, parser: Any, root_tag: str) -> Any:
    """The root element of a small file."""
    try:
        root = _etree().fromstring(_xml_bytes(path, encoding, _MAX_XML_BYTES), parser)
    except _etree().XMLSyntaxError as error:
        raise _malformed(path, error) from error
    return _checked_root(root, path, root_tag)


def stream_xml(path: PathLike, encoding: str, root_tag: str, tag: str) -> Iterator[Any]:
    """Each child of the root with this tag, which is then emptied to save memory, and last the root."""
    source = BytesIO(_xml_bytes(path, encoding, MAX_DATA_SET_BYTES))
    events = _etree().iterparse(source, tag=tag, **_XML_SETTINGS)
    try:
        for _, element in events:
            if (parent := element.getparent()) is not None and parent.getparent() is None:
                yield element
                element.clear()
    except _etree().XMLSyntaxError as error:
        raise _malformed(path, error) from error
    yield _checked_root(events.root, path, root_tag)


def _xml_bytes(path: PathLike, encoding: str, limit: int) -> bytes:
    data = read_bytes(path, limit).lstrip()
    if encoding != "utf-8":  # it overrides the file's own declaration, which editors often leave wrong
        return re.sub(r"^<\?xml[^>]*>", "", decode_text(data, path, encoding)).encode()
    return data


def _malformed(path: PathLike, error: Any) -> Yolo3Error:
    remedy = "; give `encoding`, such as gbk" if "encod" in error.msg.lower() else ""
    return Yolo3Error(f"{path}:{error.lineno}: is not well-formed XML: {error.msg}{remedy}")


def _checked_root(root: Any, path: PathLike, tag: str) -> Any:
    if root.tag.lower() != tag:
        raise Yolo3Error(f"{path}: starts with <{root.tag}>, but this format starts with <{tag}>")
    return root


def xml_text(value: str) -> str:
    """XML cannot hold control characters or stray bytes."""
    return "".join(character if character.isprintable() else "\ufffd" for character in value)

"""What may be shown of an address. Cameras take passwords before the host, in the path and in the query."""

import re

_SCHEME = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]+:/{1,2})?")
_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d{1,5})?")
_PLAIN_HOST = re.compile(r"(\d{1,3}(\.\d{1,3}){3}|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?")
_LOOKS_LIKE_ONE = re.compile(r"(?i)^[a-z][a-z0-9+.-]+:/|^[^/\\]{2,}:([^/\\]*@|\d+/)|[?&]\w+=|(password|pwd|token)=")


def public_address(address: str) -> str:
    """The scheme, host and port alone."""
    scheme = _SCHEME.match(address)[0]  # type: ignore[index]
    authority, rest = re.match(r"([^/?#]*)(.*)", address[len(scheme) :], re.DOTALL).groups()  # type: ignore[union-attr]
    host = authority.rpartition("@")[2]
    if "@" not in rest:
        return scheme + (host if _HOST.fullmatch(host) else "...")
    # That @ may end a password with a / in it, or lie inside one in the path. Only an IP address is surely safe.
    later = re.split("[/?#]", rest.rpartition("@")[2])[0]
    return scheme + next(filter(_PLAIN_HOST.fullmatch, (host, later)), "...")


def shown(name: object) -> str:
    """For a message about a file that is not there, because it may be an address that was mistyped."""
    return public_address(str(name)) if _LOOKS_LIKE_ONE.search(str(name)) else str(name)

"""Installed as `sitecustomize`, it notes in outside.log each of Python's own attempts to leave the machine."""

import sys
from pathlib import Path


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[0] if "get" in event else arguments[1]
        host = address[0] if isinstance(address, tuple) else address if "get" in event else None
        if host not in (None, "127.0.0.1", "localhost", "::1"):
            with Path("outside.log").open("a") as log:
                log.write(f"{sys.argv} {event} {address}\n")


sys.addaudithook(watch)

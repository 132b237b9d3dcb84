"""Brings up loopback in a new network namespace, then becomes the command in its arguments."""

import fcntl
import os
import socket
import struct
import sys

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x49))
os.execvp(sys.argv[1], sys.argv[1:])

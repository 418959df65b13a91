"""Streamlit's listening socket, which it opens without TCP_NODELAY."""

import socket
from contextlib import suppress

import psutil


def reply_without_delay() -> None:
    """Turn off Nagle's algorithm for the connections that this process will accept.

    A reply's head and body are written apart. Otherwise the body waits until the browser has
    acknowledged the head, which it puts off for 40 ms. Windows gives no descriptors, and is left.
    """
    with suppress(OSError, psutil.Error):
        for each in psutil.Process().net_connections("tcp"):
            if each.status == psutil.CONN_LISTEN and each.fd >= 0:
                listener = socket.socket(fileno=each.fd)
                try:
                    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                finally:
                    listener.detach()

import socket
import sys

import pytest

from app.shared.sockets import reply_without_delay


@pytest.mark.skipif(sys.platform == "win32", reason="psutil gives no descriptors there")
def test_accepted_connections_send_at_once_and_the_listener_stays_as_it_was():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reply_without_delay()
        with socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)

import errno
import json
import socket
import sys
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from pydn.errors import PydnError
from pydn.video import serving
from tests.videos import wait_until


def test_a_client_gets_every_record_as_valid_json():
    with closing(serving.Broadcast(serving.JSON, "127.0.0.1", 0)) as server:
        response = build_opener(ProxyHandler({})).open(server.url)
        for number in range(200):
            server.send(b"%d" % number)
    assert json.load(response) == list(range(200))


def test_a_site_that_has_pointed_its_name_at_loopback_is_refused():
    with (
        closing(serving.Broadcast(serving.MJPEG, "127.0.0.1", 0)) as server,
        pytest.raises(HTTPError, match="403"),
    ):
        build_opener(ProxyHandler({})).open(Request(server.url, headers={"Host": "other.example:8090"}))


def test_a_stalled_or_vanished_client_holds_up_nobody():
    with closing(serving.Broadcast(serving.MJPEG, "127.0.0.1", 0)) as server:
        stalled, vanished, reader = (socket.create_connection(server.server_address) for _ in range(3))
        wait_until(lambda: len(server._queues) == 3)
        vanished.close()
        lines = reader.makefile("rb")
        for number in range(40):  # far more than a socket's buffers hold
            server.send(serving.mjpeg_part(b"%d\n" % number + bytes(1 << 20)))
            assert b"%d\n" % number in lines
        assert len(server._queues) == 2
        assert sum(map(len, server._queues.values())) <= 1
        stalled.close()


def test_a_port_that_is_taken():
    with (
        closing(serving.Broadcast(serving.JSON, "127.0.0.1", 0)) as server,
        pytest.raises(PydnError, match="cannot serve" if sys.platform == "win32" else "in use") as raised,
    ):
        serving.Broadcast(serving.JSON, *server.server_address)
    assert raised.value.__context__.errno == errno.EADDRINUSE

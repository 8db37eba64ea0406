# SPDX-License-Identifier: GPL-3.0-or-later
import json
import logging
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from dronewatch.errors import InputError
from dronewatch.outputs.web.access import Access
from dronewatch.outputs.web.server import MAX_CONNECTIONS
from web_kit import TOKEN, alert, progress, serving


def get(web, path, method="GET", **headers):
    with closing(HTTPConnection(urlsplit(web.url).netloc, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def connect(web):
    return socket.create_connection(("127.0.0.1", urlsplit(web.url).port), timeout=30)


@pytest.fixture
def web():
    with serving() as output:
        yield output


def test_the_state_is_json(web):
    web.write([progress(1.0), alert()])
    state = json.loads(get(web, "/api/state")[1])
    assert (state["version"], state["sensor_id"], state["status"]) == (1, "roof", "listening")
    assert [each["label"] for each in state["alerts"]] == ["dji_droneid"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/", 200),
        ("HEAD", "/page.js", 200),
        ("GET", "/api/waterfall?after=soon", 400),
        ("GET", "/../server.py", 404),
        ("POST", "/api/state", 405),
    ],
)
def test_every_reply_has_the_strict_policy(web, method, path, status):
    got, _, headers = get(web, path, method)
    policy = headers["Content-Security-Policy"]
    assert got == status
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "*" not in policy


def test_without_a_token_only_loopback_names_are_answered(web):
    for host in ("localhost:9000", "LOCALHOST", "127.0.0.1:1", "[::1]:8642"):
        assert get(web, "/api/state", Host=host)[0] == 200
    for host in ("site.example", "127.0.0.1.site.example", "site.example@localhost", "localhost/x", "[", ""):
        assert get(web, "/api/state", Host=host)[0] == 403


@pytest.mark.parametrize("address", ["0.0.0.0:8642", "[::]:8642", "192.0.2.1:80", "roof.example:80", "0:80"])
def test_other_addresses_need_a_token(address, monkeypatch):
    monkeypatch.setattr(Access, "listen", lambda self: pytest.fail("it went on to listen"))
    with pytest.raises(InputError, match="--web-token"):
        serving(address)
    with pytest.raises(InputError, match="empty"):
        serving(address, " ")
    access = Access(address, TOKEN)
    assert access.allows_reader(f"Bearer {TOKEN}") and not access.allows_reader("")


@pytest.mark.parametrize(
    "address", ["", "8642", ":8642", "localhost", "localhost:99999", "http://localhost:80"]
)
def test_a_bad_address_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        Access(address, None)


def test_the_token_guards_all_data_and_is_never_shown(caplog):
    caplog.set_level(logging.DEBUG)
    with serving(token=TOKEN) as web:
        for path in ("/", "/api/state", "/api/style", "/api/waterfall"):
            for wrong in ("", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer \xff"):
                status, body, _ = get(web, path, Authorization=wrong)
                assert status == 401 and b"roof" not in body
            assert get(web, path, Authorization=f"Bearer {TOKEN}", Host="roof.example")[0] == 200
        with connect(web) as client:
            client.sendall(f"GET / HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\0\r\n\r\n".encode())
            assert b" 400 " in client.recv(100)
    assert "horse" not in caplog.text + web.url


def test_a_busy_port_is_bad_input(web):
    with pytest.raises(InputError, match=r"in use.*--web-address"):
        serving(urlsplit(web.url).netloc)


def test_idle_connections_are_bounded_and_lock_nobody_out(web):
    with ExitStack() as stack:
        idle = []
        for _ in range(MAX_CONNECTIONS + 1):
            idle.append(stack.enter_context(closing(HTTPConnection(urlsplit(web.url).netloc, timeout=30))))
            idle[-1].request("GET", "/icon.svg")
            idle[-1].getresponse().read()
        with suppress(ConnectionResetError):
            assert idle[0].sock.recv(1) == b""
        assert get(web, "/api/state")[0] == 200


def test_a_browser_that_never_reads_holds_up_neither_events_nor_the_end(web):
    before = [thread for thread in threading.enumerate() if thread.name == "web"]
    web.write([alert(id=number, evidence="x" * 10_000) for number in range(100)])
    with connect(web) as stuck:
        stuck.sendall(b"GET /api/state HTTP/1.1\r\nHost: localhost\r\n\r\n" * 30)
        stuck.recv(1)
        web.write([alert(id=100)])
        assert json.loads(get(web, "/api/state")[1])["alert_count"] == 101
        web.close()
        before[-1].join(30)
        assert not before[-1].is_alive()
        with serving(urlsplit(web.url).netloc) as again:
            assert get(again, "/")[0] == 200


def test_the_web_framework_is_imported_only_when_used():
    code = "import sys, dronewatch.outputs.web; sys.exit(bool({'aiohttp', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

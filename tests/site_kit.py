# SPDX-License-Identifier: GPL-3.0-or-later
"""A real broker and real listeners on loopback, for the tests of the outputs."""

import getpass
import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from dronewatch.events import Alert
from dronewatch.outputs.sensor import Sensor
from dronewatch.reports import Health, Summary
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

LOOPBACK = "127.0.0.1"
SENSOR = Sensor("roof", (51.5, -0.25), 800.0)
SUMMARY = Summary(1000, 0, 0, 1, 1.0, 0, 0, 0, {}, "cpu", True)


def alert(state="start", number=1, label="frsky", time_s=0.5, center_hz=2.44e9, **identity):
    return Alert(state, number, label, "high", 0.9, time_s, center_hz, 1e6, 20.0, "a hop grid", identity)


def health(*problems, **fields):
    return Health(0.5, problems, 0, 0, 0, **fields)


def wait_for(condition):
    deadline_s = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "the condition never came true"
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def make_certificate(folder):
    """A certificate for loopback that is its own authority, and its key."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    options = ["-addext", f"subjectAltName=IP:{LOOPBACK}", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    return certificate, key


def server_context(certificate, key):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return context


class Broker:
    """A mosquitto that saves its subscribers' sessions at once, so that they outlive a kill."""

    def __init__(self, folder):
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self._program:
            pytest.skip("mosquitto is not installed: ./run.sh setup installs it")
        self.folder, self.port, self.tls_port = folder, free_port(), free_port()
        self.url = f"mqtt://{LOOPBACK}:{self.port}"
        self._process, self._clients = None, []

    def start(self, password=None):
        """With a password, `tls_port` takes the user `site` over TLS."""
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", "set_tcp_nodelay true"]
        lines += ["persistence true", f"persistence_location {self.folder}/"]
        lines += ["autosave_interval 1", "autosave_on_changes true"]
        if password:
            certificate, key = make_certificate(self.folder)
            users = self.folder / "users"
            subprocess.run(["mosquitto_passwd", "-c", "-b", users, "site", password], check=True)
            lines += [f"listener {self.tls_port} {LOOPBACK}", f"password_file {users}"]
            lines += [f"certfile {certificate}", f"keyfile {key}"]
        lines += [f"listener {self.port} {LOOPBACK}", "allow_anonymous true"]
        (self.folder / "broker.conf").write_text("\n".join(lines) + "\n")
        command = [self._program, "-c", self.folder / "broker.conf"]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_for(self._is_listening)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self):
        for client in self._clients:
            client.disconnect()
            client.loop_stop()
        self.kill()

    def subscribe(self):
        """A list that grows with the topic and payload of every message."""
        messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, f"reader-{len(self._clients)}", clean_session=False)
        client.on_message = lambda _client, _data, each: messages.append((each.topic, each.payload.decode()))
        client.on_subscribe = lambda *_: subscribed.set()
        client.reconnect_delay_set(0.05, 0.05)
        client.connect(LOOPBACK, self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        self._clients.append(client)
        assert subscribed.wait(30)
        return messages

    def publish(self, topic, payload):
        self._clients[0].publish(topic, payload, qos=1, retain=True)

    def _is_listening(self):
        assert self._process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


@pytest.fixture
def broker(tmp_path):
    (tmp_path / "broker").mkdir()
    result = Broker(tmp_path / "broker")
    yield result
    result.close()


def payloads(messages, topic):
    found = [payload for name, payload in list(messages) if name == topic]
    return [json.loads(payload) if payload.startswith("{") else payload for payload in found]


@contextmanager
def web_server(status=lambda body: 200, tls=None):
    """Yields its URL, and a list that grows with the path, headers and body of each request it accepts."""
    accepted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (code := status(body)) == 200:
                accepted.append((self.path, self.headers, body))
            self.send_response(code)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://{LOOPBACK}:{server.server_port}", accepted
        finally:
            server.shutdown()

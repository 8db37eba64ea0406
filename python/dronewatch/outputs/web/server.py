# SPDX-License-Identifier: GPL-3.0-or-later
"""Serves the page and its JSON from a thread of its own."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from dronewatch.outputs.web.access import Access

MAX_CONNECTIONS = 64
CLOSE_S = 0.4
REST_FACTOR = 9  # after making a reply the server rests this many times as long, to leave detection the GIL
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "dronewatch",
    "X-Content-Type-Options": "nosniff",
}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}

logger = logging.getLogger(__name__)
# The report of a malformed request quotes it, and it may hold the token.
logger.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

Route = Callable[[Mapping[str, str]], dict[str, Any]]


class Server:
    """Each route, by path, makes its JSON from the query, or raises ValueError if that is bad.

    Browsers ask and nothing is pushed, so nothing queues up for one that is slow or gone.
    """

    def __init__(self, access: Access, routes: Mapping[str, Route]) -> None:
        self._access, self._routes = access, routes
        self._files = {
            f"/{file.name}": (file.read_bytes(), kind)
            for file in (files(__package__) / "static").iterdir()
            if (kind := _CONTENT_TYPES.get(PurePath(file.name).suffix))
        }
        self._listener = access.listen()
        self.url = access.url(self._listener)
        self._turn, self._closing = asyncio.Lock(), asyncio.Event()
        self._rest_until_s = 0.0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with suppress(RuntimeError):  # closed already
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(CLOSE_S)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        server = web.Server(self._handle, access_log=None, logger=logger, handler_cancellation=True)

        def drop_all_but(newest: int) -> None:
            for connection in server.connections[::-1][newest:]:
                if connection.transport:
                    connection.transport.abort()

        def accept() -> asyncio.Protocol:
            drop_all_but(MAX_CONNECTIONS - 1)  # a browser that is still there connects again
            return server()

        listening = await self._loop.create_server(accept, sock=self._listener, backlog=MAX_CONNECTIONS)
        await self._closing.wait()
        listening.close()
        drop_all_but(0)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        response = await self._respond(request)
        response.headers.update(_HEADERS)
        return response

    async def _respond(self, request: web.BaseRequest) -> web.Response:
        if not self._access.allows_host(request.headers.get("Host", "")):
            return web.Response(status=403, text=f"Open {self.url}, or give the monitor a --web-token.\n")
        if request.method not in ("GET", "HEAD"):
            return web.Response(status=405, text="The page is read-only.\n", headers={"Allow": "GET, HEAD"})
        allowed = self._access.allows_reader(request.headers.get("Authorization", ""))
        if file := self._files.get("/index.html" if request.path == "/" else request.path):
            # The files hold no data. The page comes even with a refusal, since it is what asks for the token.
            body, kind = file
            status, headers = (401, _CHALLENGE) if kind == "text/html" and not allowed else (200, None)
            return web.Response(body=body, status=status, headers=headers, content_type=kind, charset="utf-8")
        if not allowed:
            return web.Response(status=401, text="Send Authorization: Bearer TOKEN.\n", headers=_CHALLENGE)
        if route := self._routes.get(request.path):
            return await self._answer(route, request.query)
        return web.Response(status=404, text="There is no such page.\n")

    async def _answer(self, route: Route, query: Mapping[str, str]) -> web.Response:
        async with self._turn:
            await asyncio.sleep(self._rest_until_s - time.monotonic())
            before_s = time.thread_time()
            try:
                return web.json_response(route(query))
            except ValueError:
                return web.Response(status=400, text="The query is not valid.\n")
            finally:
                self._rest_until_s = time.monotonic() + REST_FACTOR * (time.thread_time() - before_s)

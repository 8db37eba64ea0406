# SPDX-License-Identifier: GPL-3.0-or-later
"""Posts each alert and each change of health as JSON."""

import logging
import ssl
from collections.abc import Sequence
from datetime import datetime, timedelta
from http import HTTPStatus

import urllib3

from dronewatch import __version__
from dronewatch.errors import InputError
from dronewatch.events import Alert
from dronewatch.outputs.delivery import TIMEOUT_S, Undeliverable
from dronewatch.outputs.dispatch import Notice, NoticeDestination
from dronewatch.outputs.endpoint import Endpoint
from dronewatch.outputs.wording import DEAFENING, advice, headline
from dronewatch.reports import Health, Summary

QUIET = timedelta(minutes=10)
# These blame the one message. Any other status may be mended at the server, so the message waits.
_FINAL = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


class Webhook(NoticeDestination):
    kind = "webhook"

    def __init__(
        self, endpoint: Endpoint, token: str | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("the webhook's token can hold only printable ASCII. Check it.")
        logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings quote the URL
        self.name = f"The webhook {endpoint}"
        self._url = f"{endpoint}{endpoint.target}"
        self._headers = {"Content-Type": "application/json"} | urllib3.make_headers(
            user_agent=f"dronewatch/{__version__}",
            basic_auth=f"{endpoint.user}:{endpoint.password}" if endpoint.user else None,
        )
        if token:
            self._headers["authorization"] = f"Bearer {token}"
        self._pool = urllib3.PoolManager(retries=False, timeout=TIMEOUT_S, ssl_context=tls)
        self._told: set[str] = set()
        self._quiet_until: dict[str, datetime] = {}

    def wants(self, notice: Notice) -> bool:
        if isinstance(notice.event, Summary):
            return not notice.event.complete
        if not isinstance(notice.event, Health):
            return isinstance(notice.event, Alert)
        # A radio that overflows once a minute must not bury the alerts in a chat channel.
        worth_telling = {
            problem
            for problem in notice.problems
            if problem in DEAFENING | self._told or notice.time >= self._quiet_until.get(problem, notice.time)
        }
        self._quiet_until |= dict.fromkeys(worth_telling, notice.time + QUIET)
        before, self._told = self._told, worth_telling
        return before != worth_telling

    def send(self, items: Sequence[Notice]) -> None:
        (notice,) = items
        body = notice.json(text=f"{notice.sensor.id}: {_text(notice)}")
        try:
            response = self._pool.request(
                "POST", self._url, body=body, headers=self._headers, redirect=False, preload_content=False
            )
        except urllib3.exceptions.HTTPError as error:
            cause = error.__cause__ or error.__context__
            # urllib3's own words may quote the URL.
            raise (cause if isinstance(cause, OSError) else ConnectionError(type(error).__name__)) from None
        response.close()
        response.release_conn()
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            kind = Undeliverable if response.status in _FINAL else ConnectionError
            raise kind(f"it answered with status {response.status}")


def _text(notice: Notice) -> str:
    """Holds nothing from the air, since chat services act on mentions and links."""
    if isinstance(notice.event, Alert):
        return headline(notice.event)
    if isinstance(notice.event, Summary):
        return advice("stopped")
    return "; ".join(map(advice, notice.problems)) or "healthy again"

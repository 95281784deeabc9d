"""The page's server. It listens on loopback, serves only its own files, and answers only its own page."""

import contextlib
import json
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ppl.errors import InputError

from .arcade import ACTIONS, Arcade
from .requests import Refusal

MAX_REQUEST_BYTES = 200_000
SAVE_EVERY = 0.5  # seconds
_STATIC = Path(__file__).with_name("static")
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{
        f"/{name}": (name, "text/javascript")
        for name in ("page.js", "board.js", "link.js", "message.js", "mind.js")
    },
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # a roomful of people may open the page at once

    def __init__(self, arcade: Arcade, port: int = 0) -> None:
        self.arcade, self._saved_at, self.closed = arcade, 0.0, False
        super().__init__(("127.0.0.1", port), _Handler, bind_and_activate=False)
        try:
            self.server_bind()
            self.server_activate()
        except OSError as error:
            self.socket.close()
            raise InputError(
                f"cannot listen on port {port}: {error.strerror}; choose another --port"
            ) from None
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def service_actions(self) -> None:
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self._saved_at = time.monotonic()
            self.arcade.tidy()

    def server_close(self) -> None:
        super().server_close()
        self.closed = True
        self.arcade.close()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"  # one connection serves every frame
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._from_own_page():
            self._refuse(HTTPStatus.FORBIDDEN, "requests from other origins are refused")
        elif path in _FILES:
            self._send(HTTPStatus.OK, (_STATIC / _FILES[path][0]).read_bytes(), _FILES[path][1])
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "there is no such page")

    def do_POST(self) -> None:
        if self.server.closed:  # hang up, so that the browser tries whatever listens now
            self.close_connection = True
            return
        # A form on another site can post without asking first, but never as JSON.
        if not self._from_own_page() or self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.FORBIDDEN, "only JSON from this server's own page is accepted")
        elif (action := self.path.removeprefix("/api/")) not in ACTIONS:
            self._refuse(HTTPStatus.NOT_FOUND, "there is no such action")
        else:
            try:
                self._send_json(HTTPStatus.OK, self.server.arcade.answer(action, self._read_json()))
            except Refusal as refusal:
                self._refuse(refusal.status, str(refusal))

    def _from_own_page(self) -> bool:
        """The Host is checked too, since another site's name can be made to point at this machine."""
        host, port = self.headers.get("Host"), self.server.server_port
        return (
            host in (f"127.0.0.1:{port}", f"localhost:{port}")
            and self.headers.get("Origin") in (None, f"http://{host}")
            and self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
        )

    def _read_json(self) -> dict[str, Any]:
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= MAX_REQUEST_BYTES:
                raise Refusal(f"the request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes")
            request = json.loads(self.rfile.read(length))
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            raise Refusal("the request must be a JSON object")
        return request

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self.close_connection = True  # the request's body may be unread
        self._send_json(status, {"error": reason})

    def _send_json(self, status: HTTPStatus, value: dict[str, Any]) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        headers = _HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"} if self.close_connection else headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the tab was closed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Twenty requests a second would bury the terminal."""

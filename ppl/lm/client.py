"""JSON over HTTP, to one address only. It follows no redirect and uses no proxy."""

import json
import os
from typing import Any

import urllib3

from ppl.errors import InputError

KEY_VARIABLE = "HEARSAY_LM_KEY"
CONCURRENCY = 8
RETRIES, BACKOFF = 6, 0.25  # the waits double, and come to 16 seconds
_TIMEOUT = urllib3.Timeout(connect=10, read=600)


class Refused(InputError):
    """The server understood, and said no."""


class Client:
    def __init__(self, address: str) -> None:
        try:
            url = urllib3.util.parse_url(address if "://" in address else f"http://{address}")
        except urllib3.exceptions.LocationParseError:
            url = urllib3.util.Url()
        if url.auth or url.query:
            raise InputError(
                f"the server's address must hold no password or query; put a key in {KEY_VARIABLE}"
            )
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("the server's address must look like http://localhost:8000")
        self.address = url._replace(fragment=None).url.rstrip("/").removesuffix("/v1")
        self._pool = urllib3.PoolManager(maxsize=CONCURRENCY)

    def call(self, route: str, body: Any = None, patient: bool = True) -> Any:
        """A POST if there is a body. Every request is a pure question, so it is safe to repeat."""
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that a key cannot have")
        retry = urllib3.Retry(
            RETRIES if patient else 2,
            backoff_factor=BACKOFF,
            allowed_methods=None,
            status_forcelist=(429, 500, 502, 503, 504),
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        settings: dict[str, Any] = {"json": body, "retries": retry, "redirect": False, "timeout": _TIMEOUT}
        try:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            response = self._pool.request(
                "GET" if body is None else "POST", self.address + route, headers=headers, **settings
            )
        except urllib3.exceptions.HTTPError as error:
            cause = type(getattr(error, "reason", None) or error).__name__
            raise InputError(f"the server at {self.address} does not answer ({cause})") from None
        if response.status in (401, 403):
            raise InputError(
                f"the server at {self.address} wants {'another' if key else 'a'} key, in {KEY_VARIABLE}"
            )
        text = response.data.decode(errors="replace")
        if response.status != 200:
            said = " ".join((text.replace(key, "[key]") if key else text).split())[:300]
            failure = Refused if response.status < 500 and response.status != 429 else InputError
            raise failure(
                f"the server at {self.address} answered {route} with status {response.status}: {said}"
            )
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise Refused(f"the server at {self.address} did not answer {route} in JSON") from None

    def offers(self, route: str) -> Any:
        """The answer to a GET, or None."""
        try:
            answer = self.call(route, patient=False)
        except Refused:
            return None
        return answer if isinstance(answer, dict) else None

"""Reading the fields of a request from the page, and refusing one."""

import time
from http import HTTPStatus
from typing import Any

from ..engine.observation import KeyEvent
from ..language.claims import MAX_LENGTH
from ..rules.grid import Action

Request = dict[str, Any]

MAX_KEYS_AT_ONCE = 200
_KEYS = {action.name.lower(): action for action in Action}


class Refusal(Exception):
    """A reason that a participant may read, so it names no file and no game."""

    def __init__(self, reason: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(reason)
        self.status = status


def text_in(request: Request, field: str, limit: int = MAX_LENGTH) -> str:
    if not isinstance(text := request.get(field, ""), str) or "\0" in text:
        raise Refusal(f"the {field} must be plain text")
    if len(text) > limit:
        raise Refusal(f"the {field} has {len(text):,} characters; the limit is {limit:,}")
    return text.encode(errors="replace").decode()


def key_named(name: object) -> Action:
    if not isinstance(name, str) or name not in _KEYS:
        raise Refusal(f"a key must be one of {', '.join(_KEYS)}")
    return _KEYS[name]


def keys_in(request: Request) -> list[KeyEvent]:
    """The page says how many milliseconds ago each came, so that keys and frames share the server's clock."""
    now, keys = time.time(), request.get("keys", [])
    if not isinstance(keys, list) or len(keys) > MAX_KEYS_AT_ONCE:
        raise Refusal(f"keys must be a list of at most {MAX_KEYS_AT_ONCE}")
    events = []
    for event in keys:
        match event:
            case {"key": name, "down": bool(down), "age": int(age) | float(age)} if 0 <= age < 1e11:
                events.append(KeyEvent(key_named(name), down, round(now - age / 1000, 3)))
            case _:
                raise Refusal("each of the keys must have key, down and age")
    return events

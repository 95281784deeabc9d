"""Everyone who is using the page. A token opens one visit, and only one browser tab at a time may use it."""

import contextlib
import secrets
import sys
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

from ppl.errors import InputError
from ppl.models.options import printable

from ..agent.match import check_playable
from ..language.claims import MAX_LENGTH
from ..syntax.game import FRAMES_PER_SECOND
from .participant import Participant
from .recording import Terms, enrol, find
from .requests import Refusal, Request, text_in
from .screening import Screening

MAX_ID = 200  # characters
MAX_FRAMES_AT_ONCE = 20
MAX_SCREENINGS = 4  # each is a process
IDLE_SECONDS = 900  # after which a visit is put away; its token brings a participant back from disk

_PLAYER_ACTIONS = {
    "play": Participant.start_game,
    "step": Participant.step,
    "draft": Participant.keep_draft,
    "message": Participant.save_message,
}
ACTIONS = ("terms", "join", "resume", "view", "watch", "unwatch", *_PLAYER_ACTIONS)


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        print(printable(text), file=sys.stderr, flush=True)


class Visit:
    """A participant, or the host, who only watches."""

    def __init__(self) -> None:
        self.lock, self.last_used = threading.Lock(), time.monotonic()
        self.participant: Participant | None = None
        self.screening: Screening | None = None
        self.watching = self.is_host = self.closed = self.warned = False

    def view(self) -> dict[str, Any]:
        if self.watching and self.screening:
            return self.screening.view()
        return self.participant.view() if self.participant else {"mode": "teach"}

    def save(self) -> bool:
        try:
            if self.participant:
                self.participant.save()
        except InputError as error:
            if not self.warned:
                say(f"error: {error}")
            self.warned = True
        else:
            self.warned = False
        return not self.warned

    def end_screening(self) -> None:
        if self.screening:
            self.screening.close()
        self.screening, self.watching = None, False

    def close(self) -> None:
        self.closed = True
        self.end_screening()
        if self.participant:
            self.participant.recording.close()


class Arcade:
    def __init__(self, terms: Terms, out: Path) -> None:
        check_playable(terms.game)
        self.terms, self._out = terms, out
        self.host_key = secrets.token_urlsafe(12)  # lets one watch the agent without playing first
        self._visits: dict[str, Visit] = {}
        self._lock, self._closed = threading.Lock(), False

    def answer(self, action: str, request: Request) -> dict[str, Any]:
        """Raises `Refusal`. A fault on the server's side is told in full only to its terminal."""
        try:
            if action == "terms":
                return self._describe()
            if action == "join":
                return self._join(request)
            return self._within(text_in(request, "token"), lambda visit: self._act(visit, action, request))
        except InputError as error:
            say(f"error: {error}")
            raise Refusal(
                "the server could not save or load your game; please tell whoever runs it",
                HTTPStatus.SERVICE_UNAVAILABLE,
            ) from None

    def tidy(self) -> None:
        """Save every attempt under way, and put idle visits away. Call it often."""
        for token, visit in list(self._visits.items()):
            if visit.lock.acquire(timeout=0.02):
                try:
                    if visit.save() and time.monotonic() - visit.last_used > IDLE_SECONDS:
                        self._drop(token, visit)
                finally:
                    visit.lock.release()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for token, visit in list(self._visits.items()):
            with visit.lock:
                visit.save()
                self._drop(token, visit)

    def _describe(self) -> dict[str, Any]:
        game, limits, _, heard = self.terms
        return {
            "levels": len(game.levels),
            "lives": limits.lives,
            "seconds": limits.max_frames / FRAMES_PER_SECOND,
            "fps": FRAMES_PER_SECOND,
            "max_length": MAX_LENGTH,
            "heard": heard,
        }

    def _drop(self, token: str, visit: Visit) -> None:
        visit.close()
        if self._visits.get(token) is visit:
            del self._visits[token]

    def _join(self, request: Request) -> dict[str, Any]:
        mode, name, tab = request.get("mode"), text_in(request, "id", MAX_ID).strip(), text_in(request, "tab")
        if mode == "teach":
            if not secrets.compare_digest(text_in(request, "key").encode(), self.host_key.encode()):
                raise Refusal("this link is out of date; ppl play prints the new one", HTTPStatus.FORBIDDEN)
            token, visit = secrets.token_urlsafe(24), Visit()
            self._visits[token], visit.is_host = visit, True
            return visit.view() | {"token": token}
        if mode not in ("tutorial", "play"):
            raise Refusal("the mode must be tutorial, play or teach")
        token, recording = enrol(self._out, self.terms, name, tab)
        with contextlib.closing(recording):
            recording.entry.playing = mode == "play"
            recording.entry.tutorial = "skipped" if mode == "play" else "begun"
            recording.save_entry()
        say(f"{recording.folder}: {name or 'a participant'} has begun")
        return self._within(token, Visit.view) | {"token": token}

    def _within(self, token: str, work: Callable[[Visit], dict[str, Any]]) -> dict[str, Any]:
        """Do some work with a token's visit, which nobody else's request waits for."""
        while True:
            with self._lock:
                if self._closed:
                    raise Refusal("the server has stopped", HTTPStatus.SERVICE_UNAVAILABLE)
                visit = self._visits.setdefault(token, Visit())
            with visit.lock:
                if not visit.closed:
                    if not (visit.participant or visit.is_host):
                        self._reopen(token, visit)
                    visit.last_used = time.monotonic()
                    return work(visit)

    def _reopen(self, token: str, visit: Visit) -> None:
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._drop, token, visit)
            if not (recording := find(self._out, self.terms.game, token)):
                raise Refusal("the server does not know this session", HTTPStatus.GONE)
            on_failure.callback(recording.close)
            visit.participant = Participant(self.terms.game, recording)
            on_failure.pop_all()

    def _act(self, visit: Visit, action: str, request: Request) -> dict[str, Any]:
        if participant := visit.participant:
            entry, tab = participant.recording.entry, text_in(request, "tab")
            if action == "resume":
                entry.tab = tab
                with contextlib.suppress(InputError):  # a full disk must not keep them from their game
                    participant.recording.save_entry()
            elif tab != entry.tab:
                raise Refusal("this session has moved to another tab", HTTPStatus.CONFLICT)
        if action == "watch":
            self._watch(visit, text_in(request, "advice").strip())
        elif action == "unwatch":
            visit.watching = False
        elif action == "step" and visit.watching and visit.screening:
            if type(frames := request.get("frames", 1)) is not int or not 1 <= frames <= MAX_FRAMES_AT_ONCE:
                raise Refusal(f"frames must be a whole number from 1 to {MAX_FRAMES_AT_ONCE}")
            visit.screening.step(frames)
        elif participant and action in _PLAYER_ACTIONS:
            _PLAYER_ACTIONS[action](participant, request)
        return visit.view()

    def _watch(self, visit: Visit, advice: str) -> None:
        if visit.participant and not visit.participant.may_watch:
            raise Refusal("the agent can be watched once your message is saved", HTTPStatus.FORBIDDEN)
        if visit.screening and visit.screening.busy:  # an idle one is kept, with all that it has compiled
            visit.end_screening()
        if not visit.screening:
            others = [other for other in list(self._visits.values()) if other.screening]
            if len(others) >= MAX_SCREENINGS and not any(map(_give_way, others)):
                raise Refusal("too many people are watching; try again soon", HTTPStatus.SERVICE_UNAVAILABLE)
            visit.screening = Screening()
        visit.watching = True
        visit.screening.begin(self.terms._replace(heard=advice))


def _give_way(visit: Visit) -> bool:
    """End a screening that nobody has looked at for a minute, or that its viewer has left."""
    if (visit.watching and time.monotonic() - visit.last_used < 60) or not visit.lock.acquire(blocking=False):
        return False
    visit.end_screening()
    visit.lock.release()
    return True

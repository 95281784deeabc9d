"""A language model as the whole player. Before each key it rewrites its notes, which are all that it keeps."""

import json
from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from ppl.lm import Chat, LanguageModel

from ..engine.observation import Observation
from ..language.listening.reading import check_length
from ..rules.grid import CELL, Action
from ..syntax.game import points

NOTE_TOKENS, TEMPERATURE = 80, 0.7
NEAREST, RECENT_KEYS = 2, 3  # few, so that a prompt fits a small model's window

_RULES = (
    "You are playing a video game of coloured squares. Squares of one colour behave alike. Find out how to win by"
    " touching, pushing or shooting them, or by surviving. Some may kill you."
)
_REFLECT = "Rewrite your notes in one line: what each colour does, how to win, and your plan."
_KEYS = ("wait", "up", "down", "left", "right", "shoot")
_CHOOSE = f"Which key do you press now: {', '.join(_KEYS[1:])} or {_KEYS[0]}?"


class ScratchpadAgent:
    def __init__(self, model: LanguageModel, seed: int = 0, advice: Sequence[str] = ()) -> None:
        for message in advice:
            check_length(message)
        self._model, self._advice, self.notes = model, tuple(advice), ""
        self._rng = np.random.default_rng([seed % 2**32, 5])

    @property
    def goal(self) -> str:
        return self.notes

    def begin(self, observation: Observation) -> None:
        self._before = self._now = observation
        self._history: deque[str] = deque(maxlen=RECENT_KEYS)
        self._key: Action | None = None
        self._points: float = 0

    def act(self) -> Action:
        self._reflect()
        chances = np.exp(self._model.score_answers(self._prompt(_CHOOSE, "Key: "), _KEYS, TEMPERATURE))
        self._key = Action(self._rng.choice(len(_KEYS), p=chances / chances.sum()))
        return self._key

    def observe(self, action: Action, observation: Observation) -> None:
        self._now, self._points = observation, points(self._points + observation.reward)
        if observation.over:
            self._reflect()

    def _reflect(self) -> None:
        if self._key is not None:
            self._history.append(
                f"You pressed {_KEYS[self._key]}: {_changes(self._before, self._now, self._points)}."
            )
        self._before, self._points = self._now, 0
        prompt, seed = self._prompt(_REFLECT, "Notes:"), int(self._rng.integers(2**31))
        notes = self._model.sample(prompt, seed, TEMPERATURE, max_tokens=NOTE_TOKENS, stop="\n")
        self.notes = " ".join(notes.split()) or self.notes

    def _prompt(self, question: str, reply: str) -> Chat:
        # Quoting keeps a message or a note on its own line, whatever it holds.
        lines = [f"Another player's advice: {json.dumps(text, ensure_ascii=False)}" for text in self._advice]
        lines += [f"Your notes: {json.dumps(self.notes, ensure_ascii=False)}", *self._history]
        return Chat("\n".join([*lines, *_scene(self._now), question]), _RULES, reply)


def _offset(dx: float, dy: float) -> str:
    parts = ((dx, "left", "right"), (dy, "up", "down"))
    steps = [f"{abs(d) / CELL:.3g} {less if d < 0 else more}" for d, less, more in parts if d]
    return " ".join(steps) or "here"


def _position(observation: Observation, sprite: int | None) -> np.ndarray:
    return np.stack([observation.x, observation.y], axis=1)[observation.ids == sprite].ravel()


def _scene(observation: Observation) -> list[str]:
    if observation.avatar is None:
        return []
    offsets = np.stack([observation.x, observation.y], axis=1) - _position(observation, observation.avatar)
    places: dict[str, list[str]] = {}
    lines = []
    for index in np.argsort(np.abs(offsets).sum(axis=1), kind="stable"):
        color = observation.colors[index].lower()
        if observation.ids[index] == observation.avatar:
            held = "".join(f" You hold {count} {name.lower()}." for name, count in observation.held.items())
            lines.append(f"You are {color}.{held}")
        else:
            places.setdefault(color, []).append(_offset(*offsets[index]))
    return lines + [
        f"{len(found)} {color}, nearest: {', '.join(found[:NEAREST])}." for color, found in places.items()
    ]


def _changes(before: Observation, after: Observation, gain: float) -> str:
    events = []
    if before.avatar is not None and after.avatar is not None:
        move = _position(after, after.avatar) - _position(before, before.avatar)
        events.append(f"you moved {_offset(*move)}" if move.any() else "you did not move")
    for one, other, verb in ((before, after, "vanished"), (after, before, "appeared")):
        counts = Counter(np.array(one.colors)[~np.isin(one.ids, other.ids)].tolist())
        events += [f"{count} {color.lower()} {verb}" for color, count in counts.items()]
    events += [f"{gain:+} points"] * bool(gain)
    events += ["you won"] * after.won + ["you lost"] * after.lost + ["time ran out"] * after.cut_off
    return ", ".join(events)

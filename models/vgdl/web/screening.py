"""The agent's game, shown frame by frame. It has a process of its own, so that it never slows a person's game."""

import contextlib
import multiprocessing
import os
import signal
from dataclasses import replace
from http import HTTPStatus
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ppl.errors import InputError

from ..agent.match import Attempt, Player, Progress
from ..agent.run import Advice, Run
from ..engine.observation import Episode, Observation
from ..native.compiling import configure_jax
from ..rules.grid import Action
from ..syntax.game import points
from ..views.layers import Sightings
from .display import beliefs_by_color, scene_of
from .recording import Terms
from .requests import Refusal

_BELIEFS_EVERY, _DRAWS = 8, 2  # key presses, and draws from each particle
_PATIENCE = 0.25  # seconds that a request waits for the agent, before answering that it is busy


class Screening:
    """Each order, a `Terms` for a new game or a number of frames, gets one view in reply."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        self.busy = False
        self._view: dict[str, Any] = {}

    def begin(self, terms: Terms) -> None:
        self._view = {"mode": "watch", "message": terms.heard}
        self._order(terms)

    def step(self, frames: int) -> None:
        if not self._view.get("finished"):
            self._order(frames)

    def view(self) -> dict[str, Any]:
        return self._view | {"busy": self.busy}

    def close(self) -> None:
        self._pipe.close()
        self._process.kill()
        self._process.join()

    def _order(self, order: Terms | int) -> None:
        try:
            if not self.busy:
                self.busy = True
                self._pipe.send(order)
            if self._pipe.poll(_PATIENCE):
                self._view |= self._pipe.recv()
                self.busy = False
        except (EOFError, OSError):
            raise Refusal(
                "the agent has stopped; leave, and start it again", HTTPStatus.BAD_GATEWAY
            ) from None
        if problem := self._view.get("problem"):
            raise Refusal(problem)


class _NewGame(Exception):
    pass


class _Watched(NamedTuple):
    """A player whose every frame is shown, but for an episode's last."""

    player: Player
    show: "_Show"

    @property
    def goal(self) -> str:
        return self.player.goal

    def begin(self, observation: Observation) -> None:
        self.player.begin(observation)
        self.show.frame(observation)

    def act(self) -> Action:
        return self.player.act()

    def observe(self, action: Action, observation: Observation) -> None:
        self.player.observe(action, observation)
        if not observation.over:
            self.show.frame(observation)


class _Show:
    """The agent's side of one game."""

    def __init__(self, terms: Terms, pipe: Connection) -> None:
        self._run = Run(
            terms.game, terms.limits, terms.seed, advice=Advice([terms.heard] if terms.heard else [])
        )
        self._run.player = _Watched(self._run.player, self)
        self._pipe, self._sightings = pipe, Sightings()
        self._frames_wanted = self._keys_pressed = 0
        self._score: float = 0
        self._mind: dict[str, Any] = {}

    def play(self) -> None:
        self._run.play(self._note_beliefs, self._end_episode)

    def frame(self, frame: Observation) -> None:
        run = self._run
        self._sightings.add(frame)
        self._score = points(self._score + frame.reward) if frame.time else 0
        self._frames_wanted -= 1
        if self._frames_wanted > 0 and frame.time and not frame.over:
            return
        record = run.record
        if not frame.over:
            so_far = Attempt(record.levels_won, "interrupted", frame.time, self._score)
            record = replace(record, attempts=(*record.attempts, so_far))
        view = scene_of(frame, record, self._sightings, run.game.colors, run.limits)
        self._pipe.send(view | self._mind | {"goal": run.player.goal})
        if isinstance(order := self._pipe.recv(), Terms):
            raise _NewGame(order)
        self._frames_wanted = order

    def _note_beliefs(self, progress: Progress) -> None:
        self._keys_pressed += 1
        due = self._keys_pressed >= _BELIEFS_EVERY or progress.observation.over
        if due and (beliefs := self._run.beliefs(_DRAWS)):
            self._mind["beliefs"], self._keys_pressed = beliefs_by_color(beliefs), 0

    def _end_episode(self, episode: Episode) -> None:
        if self._run.record.finished:
            result = self._run.result()
            self._mind |= {"written": result.advice, "teachers": [t._asdict() for t in result.teachers]}
            if result.beliefs:
                self._mind["beliefs"] = beliefs_by_color(result.beliefs)
        if episode.frames[-1].over:  # shown only now, when it is counted
            self.frame(episode.frames[-1])


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    if hasattr(os, "nice"):
        os.nice(5)
    configure_jax(one_core=True)
    with contextlib.suppress(EOFError, ConnectionError):
        terms = pipe.recv()
        while True:
            try:
                _Show(terms, pipe).play()
            except _NewGame as news:
                (terms,) = news.args
            except InputError as error:
                pipe.send({"problem": str(error), "finished": True})
                terms = pipe.recv()

"""A match that moves one frame at a time, whenever the page asks."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from ..match import Match, Player, Progress
from ..observation import Episode, Observation
from ..syntax.game import Action


class _Closed(Exception):
    pass


class Keyboard:
    """A person, as a player. A key counts once, at the next moment that the reaction time allows."""

    goal = ""

    def __init__(self) -> None:
        self.tapped = self.held = Action.NOOP

    def begin(self, observation: Observation) -> None:
        self.tapped = self.held = Action.NOOP

    def act(self) -> Action:
        key, self.tapped = self.tapped or self.held, Action.NOOP
        return key

    def observe(self, action: Action, observation: Observation) -> None:
        pass


class _Watched:
    """A player whose every frame is shown, but for an episode's last."""

    def __init__(self, player: Player, show: Callable[[Observation], None]) -> None:
        self._player, self._show = player, show

    @property
    def goal(self) -> str:
        return self._player.goal

    def begin(self, observation: Observation) -> None:
        self._player.begin(observation)
        self._show(observation)

    def act(self) -> Action:
        return self._player.act()

    def observe(self, action: Action, observation: Observation) -> None:
        self._player.observe(action, observation)
        if not observation.over:
            self._show(observation)


class Stage:
    """The match runs in a thread, but only while a caller waits for it, so the two never work at once."""

    def __init__(
        self,
        match: Match,
        on_progress: Callable[[Progress], None] | None = None,
        on_episode: Callable[[Episode], None] | None = None,
    ) -> None:
        self.match, self._on_progress, self._on_episode = match, on_progress, on_episode
        self._frames: SimpleQueue[Observation | Exception] = SimpleQueue()
        self._go_on: SimpleQueue[bool] = SimpleQueue()
        match.player = _Watched(match.player, self._show)
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()
        self._failure: Exception | None = None
        self.frame = self._next_frame()
        self.score = 0

    @property
    def finished(self) -> bool:
        record = self.match.record
        return record.levels_won == record.levels or record.lives_lost == record.lives

    def advance(self) -> None:
        if self._failure:
            raise self._failure
        if not self.finished:
            self._go_on.put(True)
            self.frame = self._next_frame()
            self.score = self.score + self.frame.reward if self.frame.time else 0

    def close(self) -> None:
        """An episode under way is passed to `on_episode` as it stands."""
        self._go_on.put(False)
        self._thread.join()

    def _next_frame(self) -> Observation:
        if isinstance(frame := self._frames.get(), Exception):
            self._failure = frame
            raise frame
        return frame

    def _show(self, frame: Observation) -> None:
        self._frames.put(frame)
        if not self._go_on.get():
            raise _Closed

    def _play(self) -> None:
        def on_episode(episode: Episode) -> None:
            if self._on_episode and episode.actions:
                self._on_episode(episode)
            if episode.frames[-1].over:  # shown only now, when it is saved and counted
                self._show(episode.frames[-1])

        try:
            self.match.play(self._on_progress, on_episode)
        except Exception as error:
            self._frames.put(error)

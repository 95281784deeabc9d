"""One participant: the tutorial, the game and the message, with all of it kept on disk."""

from pathlib import Path
from typing import Any

from ..agent.match import Limits
from ..experiments.materials import HEARD_FILE, MESSAGE_FILE
from ..perception.episodes import EpisodeWriter, episode_path
from ..syntax.folder import load_game
from ..syntax.game import Game
from .display import scene_of
from .playthrough import Playthrough
from .recording import DRAFT_FILE, Recording
from .requests import Refusal, Request, key_named, keys_in, text_in

MAX_DRAFT = 20_000  # characters; a draft may run past the limit of a message, to be cut down later
_TUTORIAL_HINTS = (
    "You are the square with the ring. Reach teal (Te) with the arrow keys, and keep off magenta (Ma).",
    "The space bar shoots the way that you last moved. Shoot magenta (Ma), push beige (Be) aside, and reach teal."
    " In the real game nobody tells you what the colours do, and you may be unable to shoot.",
)


class Participant:
    """Keeps the limits, the seed and the message that they began with, whatever a restarted server is given."""

    def __init__(self, game: Game, recording: Recording) -> None:
        self._game, self.recording, self._entry = game, recording, recording.entry
        self._heard = recording.text(HEARD_FILE) or ""
        self._message, self._draft = recording.text(MESSAGE_FILE), recording.text(DRAFT_FILE)
        self._writer: EpisodeWriter | None = None
        self._unsaved = self._failing = False
        self._play = self._real_game() if self._entry.playing else self._tutorial()

    @property
    def finished(self) -> bool:
        return self._entry.playing and self._play.record.finished

    @property
    def may_watch(self) -> bool:
        """Only once their message is written, since the agent gives the rules away."""
        return self.finished and self._message is not None

    def start_game(self, request: Request) -> None:
        if not self._entry.playing:
            if self._play.record.finished:
                self._entry.tutorial = "finished"
            play = self._real_game()
            self._play, self._entry.playing, self._unsaved = play, True, True
        self.save()

    def step(self, request: Request) -> None:
        keys, held = keys_in(request), key_named(request.get("held", "noop"))
        # The game goes on only while it can be saved, and an attempt is dropped only once it has been.
        if self._failing or self._play.frame.over:
            self.save()
        if self._play.frame.over:
            self._writer = None
        before = self._play.frame
        self._play.advance(keys, held)
        self._unsaved |= self._entry.playing and self._play.frame is not before
        if self._play.frame.over:
            self.save()

    def save(self) -> None:
        """Write what the disk lacks. After a failure, it is all still here for the next try."""
        if self._unsaved:
            self._failing, episode = True, self._play.episode
            if self._writer is None:
                self.recording.save_entry()
                self._writer = EpisodeWriter(episode)
            if episode.actions:
                self._writer.save(episode_path(self.recording.folder, self._play.number, episode.level))
            self._unsaved = self._failing = False

    def keep_draft(self, request: Request) -> None:
        self.recording.save_draft(text := self._written(text_in(request, "message", MAX_DRAFT)))
        self._draft = text

    def save_message(self, request: Request) -> None:
        if not (text := self._written(text_in(request, "message")).strip()):
            raise Refusal("the message is empty")
        self.save()
        self.recording.save_message(text)
        self._message, self._draft = text, None

    def view(self) -> dict[str, Any]:
        play, entry = self._play, self._entry
        limits = entry.limits if entry.playing else Limits()
        view = scene_of(play.frame, play.record, play.sightings, self._colors, limits)
        if not entry.playing:
            return view | {"mode": "tutorial", "message": _TUTORIAL_HINTS[play.episode.level]}
        return view | {"mode": "play", "message": self._heard, "saved": self._message, "draft": self._draft}

    def _written(self, text: str) -> str:
        if not self.finished:
            raise Refusal("a message is written after playing the game to its end")
        return text

    def _tutorial(self) -> Playthrough:
        game = load_game(Path(__file__).with_name("tutorial"))
        self._colors = game.colors
        return Playthrough(game, Limits(), 0)

    def _real_game(self) -> Playthrough:
        play = Playthrough(self._game, self._entry.limits, self._entry.seed, self.recording.episodes())
        self._colors = self._game.colors
        return play

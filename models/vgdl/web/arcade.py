"""What the page can do: play the tutorial or the game, write advice, or watch the agent."""

from pathlib import Path
from typing import Any

from ppl.errors import InputError

from ..engine.session import parse_action
from ..language.reading import check_length
from ..match import Limits, Match, Progress
from ..run import Advice, Run
from ..syntax.folder import load_game
from ..syntax.game import FRAMES_PER_SECOND, Game
from .display import beliefs_by_color, board_of, labels_of
from .recording import Recording
from .stage import Keyboard, Stage

MAX_FRAMES_AT_ONCE = 20
_BELIEFS_EVERY = 4  # key presses
_TUTORIAL_HINTS = (
    "You are the square with the ring. Reach teal (Te) with the arrow keys, and keep off magenta (Ma).",
    "The space bar shoots the way that you last moved. Shoot magenta (Ma), push beige (Be) aside, and reach teal."
    " In the real game nobody tells you what the colours do, and you may be unable to shoot.",
)


class Arcade:
    """Each public method answers one request from the page. It serves one person at a time."""

    def __init__(self, game: Game, limits: Limits, seed: int, heard: str, out: Path) -> None:
        Match(game, Keyboard(), limits)  # refuses a game that cannot be won
        self._game, self._limits, self._seed, self._heard, self._out = game, limits, seed, heard, out
        self._stage: Stage | None = None
        self._keyboard = Keyboard()
        self.close()

    def close(self) -> None:
        if self._stage:
            self._stage.close()
        self._mode, self._stage, self._message = "menu", None, self._heard
        self._recording: Recording | None = None
        self._extras: dict[str, Any] = {}

    def start(self, request: dict[str, Any]) -> None:
        mode, advice = request.get("mode"), _text(request, "advice")
        if mode not in ("menu", "tutorial", "play", "watch"):
            raise InputError("the mode must be menu, tutorial, play or watch")
        self.close()
        if mode == "tutorial":
            tutorial = load_game(Path(__file__).with_name("tutorial"))
            self._stage = Stage(Match(tutorial, self._keyboard, Limits()))
        elif mode == "play":
            self._recording = Recording(self._out, self._game.name, self._heard)
            match = Match(self._game, self._keyboard, self._limits, self._seed)
            self._stage = Stage(match, on_episode=self._recording.add_episode)
        elif mode == "watch":
            run = Run(self._game, self._limits, self._seed, advice=Advice([advice] if advice else []))
            self._stage, self._message, self._keys_pressed = Stage(run, self._note_beliefs), advice, 0
        self._mode = mode

    def step(self, request: dict[str, Any]) -> None:
        stage, frames = self._stage, request.get("frames", 1)
        if stage is None or stage.finished:
            return
        if type(frames) is not int or not 1 <= frames <= MAX_FRAMES_AT_ONCE:
            raise InputError(f"frames must be a whole number from 1 to {MAX_FRAMES_AT_ONCE}")
        self._keyboard.held = parse_action(request.get("held", "noop"))
        self._keyboard.tapped = parse_action(request.get("tapped", "noop")) or self._keyboard.tapped
        for _ in range(frames):
            stage.advance()
            if stage.frame.over or stage.frame.time == 0:
                break
        if stage.finished and isinstance(stage.match, Run):
            result = stage.match.result()
            self._extras |= {"written": result.advice, "teachers": [t._asdict() for t in result.teachers]}
            if result.beliefs:
                self._extras["beliefs"] = beliefs_by_color(result.beliefs)

    def message(self, request: dict[str, Any]) -> None:
        if not (self._recording and self._stage and self._stage.finished):
            raise InputError("a message is written after playing the game to its end")
        if not (text := _text(request, "text")):
            raise InputError("the message is empty")
        self._recording.save_message(text)
        self._extras |= {"written": text, "saved_in": str(self._recording.folder)}

    def view(self) -> dict[str, Any]:
        view = {"mode": self._mode, "message": self._message, "fps": FRAMES_PER_SECOND}
        if self._stage is None:
            return view | {"levels": len(self._game.levels), "lives": self._limits.lives}
        match, frame = self._stage.match, self._stage.frame
        record = match.record
        level = record.levels_won - frame.won
        return view | {
            "message": _TUTORIAL_HINTS[level] if self._mode == "tutorial" else self._message,
            "board": board_of(frame, labels_of(sprite.color for sprite in match.game.types)),
            "level": level + 1,
            "levels": record.levels,
            "lives": record.lives - record.lives_lost,
            "score": self._stage.score,
            "frame": frame.time,
            "outcome": record.attempts[-1].outcome if frame.over else None,
            "finished": self._stage.finished,
            "goal": match.player.goal,
            **self._extras,
        }

    def _note_beliefs(self, progress: Progress) -> None:
        assert self._stage and isinstance(self._stage.match, Run)
        self._keys_pressed += 1
        due = self._keys_pressed >= _BELIEFS_EVERY or progress.observation.over
        if due and (beliefs := self._stage.match.beliefs()):
            self._extras["beliefs"], self._keys_pressed = beliefs_by_color(beliefs), 0


def _text(request: dict[str, Any], field: str) -> str:
    if not isinstance(text := request.get(field, ""), str) or "\0" in text:
        raise InputError(f"{field} must be a text")
    check_length(text, "the message")
    return text.encode(errors="replace").decode().strip()

"""Progress and results in a terminal. Everything is printed as plain text, never as markup."""

from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Display

from ppl.models.options import printable

from ..agent.match import Progress, attempt_of
from ..agent.run import Result
from ..engine.observation import Episode
from ..language.listening.trust import Teacher
from ..syntax.printer import format_game
from ..theory.beliefs import Beliefs


class LiveProgress:
    """A live line on standard error, and a lasting one for each episode."""

    def __init__(self, levels: int, lives: int) -> None:
        self._levels, self._lives, self._goal = levels, lives, ""
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._display = Display(
            SpinnerColumn(),
            BarColumn(12),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=5,
            disable=not self._console.is_terminal,
        )
        self._task = self._display.add_task("compiling (slow only the first time)", total=levels)

    def __enter__(self) -> "LiveProgress":
        self._display.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._display.stop()

    def update(self, progress: Progress) -> None:
        lives, self._goal = self._lives - progress.lives_lost, progress.goal
        text = f"level {progress.level + 1}/{self._levels}, {lives} lives, frame {progress.observation.time}"
        self._display.update(self._task, completed=progress.level, description=f"{text}: {progress.goal}")

    def note(self, episode: Episode) -> None:
        level, outcome, frames, score = attempt_of(episode)
        self._console.print(
            f"level {level + 1}/{self._levels}: {outcome} after {frames} frames, score {score} (goal: {self._goal})",
            soft_wrap=True,
        )


def beliefs_text(beliefs: Beliefs) -> str:
    lines = ["Beliefs:"]
    for belief in (belief for belief in beliefs.statements if not belief.hearsay):
        lines.append(f"  {belief.probability:4.0%}  {belief.text}")
        lines += [f"        or, at {belief.rival[1]:.0%}: {belief.rival[0]}"] if belief.rival else []
    lines += [f"  Told, but untested: {belief.text}" for belief in beliefs.statements if belief.hearsay]
    if beliefs.untested:
        lines.append(f"  Never touched, so still uncertain: {', '.join(beliefs.untested)}.")
    return "\n".join([*lines, "", "The inferred game:", format_game(beliefs.game)])


def result_text(result: Result) -> str:
    lives = "life" if result.lives_lost == 1 else "lives"
    summary = (
        f"{printable(result.game)} ({result.theory.dialect} dialect): won {result.levels_won} of"
        f" {result.levels} levels and lost {result.lives_lost}"
        f" {lives} (nAUC {result.nauc:.2f}), in {result.frames:,} frames and {result.cpu_seconds:.0f} CPU seconds."
    )
    parts = ["", beliefs_text(result.beliefs)] if result.beliefs else []
    parts += [teacher_text(number, teacher) for number, teacher in enumerate(result.teachers, 1)]
    parts += [f"Advice for the next player:\n  {printable(result.advice)}\n"] * bool(result.advice)
    return "\n".join([*parts, summary])


def teacher_text(number: int, teacher: Teacher) -> str:
    if not teacher.claims:
        return (
            f"Message {number}: nothing in it was understood as advice on this game, so it changed nothing.\n"
        )
    if teacher.reliability is None:
        lines = [f"Message {number}: play tested none of its rules, so its teacher is not rated."]
    else:
        lines = [f"Message {number}: its teacher is believed at {teacher.reliability:.0%}."]
    for verdict in ("confirmed", "refuted", "untested"):
        lines += [f"  {verdict}: {printable(claim)}" for claim in getattr(teacher, verdict)]
    lines += [f"  not understood: {printable(sentence)}" for sentence in teacher.not_understood]
    return "\n".join([*lines, ""])

"""A run's results as JSON, and as a folder."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ppl.errors import InputError
from ppl.files import write_atomically

from ..episodes import save_episode
from ..observation import Episode
from ..run import Result
from ..syntax.folder import save_game
from ..syntax.printer import format_game
from ..theory.beliefs import Beliefs
from .pictures import Film, save_curve

FORMAT, VERSION = "hearsay-run", 1


def beliefs_as_json(beliefs: Beliefs | None) -> list[dict[str, Any]]:
    statements = beliefs.statements if beliefs else ()
    return [{"text": belief.text, "probability": round(belief.probability, 4)} for belief in statements]


def result_as_json(result: Result) -> dict[str, Any]:
    fields = (
        "game",
        "levels",
        "levels_won",
        "lives_lost",
        "nauc",
        "frames",
        "seconds",
        "cpu_seconds",
        "curve",
    )
    return {field: getattr(result, field) for field in fields} | {
        "attempts": [attempt._asdict() for attempt in result.attempts],
        "theory": format_game(result.theory),
        "beliefs": beliefs_as_json(result.beliefs),
        "advice": result.advice,
        "teachers": [teacher._asdict() for teacher in result.teachers],
    }


def claim_folder(folder: Path, contents: tuple[str, ...], overwrite: bool) -> None:
    """Fail now if results could not be written, or would replace others unasked. Other files are left alone."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for old in (path for pattern in contents for path in sorted(folder.glob(pattern))):
            if not overwrite:
                raise InputError(f"{old} exists already; choose another folder, or add --overwrite")
            shutil.rmtree(old) if old.is_dir() else old.unlink()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None


class RunFolder:
    """Episodes are written as they end, so that whatever stops a run loses none."""

    CONTENTS = (
        "result.json",
        "advice.txt",
        "play.gif",
        "curve.png",
        "episodes/*.jsonl.gz",
        "inferred/inferred*.txt",
    )

    def __init__(self, folder: Path, overwrite: bool) -> None:
        claim_folder(folder, self.CONTENTS, overwrite)
        self.folder, self.film, self._num_episodes = folder, Film(), 0

    def add_episode(self, episode: Episode) -> None:
        save_episode(
            episode, self.folder / "episodes" / f"{self._num_episodes:04}_lvl{episode.level}.jsonl.gz"
        )
        self._num_episodes += 1

    def finish(self, result: Result) -> None:
        record = {"format": FORMAT, "version": VERSION, **result_as_json(result)}
        write_atomically(self.folder / "result.json", json.dumps(record, indent=1) + "\n")
        write_atomically(self.folder / "advice.txt", result.advice + "\n")
        if result.beliefs:
            save_game(result.theory, self.folder / "inferred")
        self.film.save(self.folder / "play.gif")
        save_curve(result, self.folder / "curve.png")

"""A run's results as JSON, and as a folder."""

import json
from pathlib import Path
from typing import Any

from ppl.files import write_atomically

from ..agent.run import Result
from ..engine.observation import Episode
from ..perception.episodes import episode_path, save_episode
from ..syntax.folder import files_of, save_game
from ..syntax.printer import format_game
from ..theory.beliefs import Beliefs
from .pictures import Film, save_curve

FORMAT, VERSION = "hearsay-run", 2


def beliefs_as_json(beliefs: Beliefs | None) -> list[dict[str, Any]]:
    statements = beliefs.statements if beliefs else ()
    return [
        {
            "text": belief.text,
            "probability": round(belief.probability, 4),
            "hearsay": belief.hearsay,
            "rival": belief.rival and {"text": belief.rival[0], "probability": round(belief.rival[1], 4)},
        }
        for belief in statements
    ]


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
        "dialect": result.theory.dialect,
        "attempts": [attempt._asdict() for attempt in result.attempts],
        "theory": format_game(result.theory),
        "beliefs": beliefs_as_json(result.beliefs),
        "advice": result.advice,
        "teachers": [teacher._asdict() for teacher in result.teachers],
    }


class RunFolder:
    """Episodes are written as they end, so that whatever stops a run loses none."""

    CONTENTS = (
        "result.json",
        "advice.txt",
        "play.gif",
        "curve.png",
        "episodes/*_lvl*.jsonl.gz",
        *(f"inferred/{name}" for name in files_of("inferred")),
    )

    def __init__(self, folder: Path) -> None:
        self.folder, self.film, self._num_episodes = folder, Film(), 0

    def add_episode(self, episode: Episode) -> None:
        save_episode(episode, episode_path(self.folder, self._num_episodes, episode.level))
        self._num_episodes += 1

    def finish(self, result: Result) -> None:
        record = {"format": FORMAT, "version": VERSION, **result_as_json(result)}
        write_atomically(self.folder / "result.json", json.dumps(record, indent=1) + "\n")
        write_atomically(self.folder / "advice.txt", result.advice + "\n")
        if result.beliefs:
            save_game(result.theory, self.folder / "inferred")
        self.film.save(self.folder / "play.gif")
        save_curve(result, self.folder / "curve.png")

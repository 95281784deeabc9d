"""What an experiment is run on: games, their limits, messages about them, and people's play."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ppl.errors import InputError

from ..episodes import load_episode
from ..language.reading import read_advice_file
from ..match import Limits
from ..observation import Episode
from ..syntax.folder import bundled_games, load_game
from ..syntax.game import Game
from ..syntax.printer import format_game
from .limits_file import read_limits

HEARD_FILE, MESSAGE_FILE = "heard.txt", "message.txt"  # beside a person's `episodes` folder


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def game_digest(game: Game) -> str:
    return digest([format_game(game), game.levels])


@dataclass(frozen=True)
class Play:
    """One person's episodes of one game, with the message that they read and the one that they wrote."""

    episodes: tuple[Episode, ...]
    heard: str
    message: str
    digest: str


@dataclass(frozen=True)
class Material:
    """One game, and all that an experiment has about it."""

    game: Game
    limits: Limits
    human_messages: tuple[str, ...] = ()
    model_messages: tuple[str, ...] = ()
    plays: tuple[Play, ...] = ()

    def configuration(self) -> dict[str, Any]:
        lists = {"human messages": self.human_messages, "model messages": self.model_messages}
        lists["people's play"] = tuple(play.digest for play in self.plays)
        digests = {name: digest(items) if items else None for name, items in lists.items()}
        return {"rules and levels": game_digest(self.game), **asdict(self.limits), **digests}


@dataclass(frozen=True)
class Sources:
    """Where the user says that things are. `release` stands for the three folders after it."""

    games: Sequence[str] = ()
    release: Path | None = None
    games_folder: Path | None = None
    human_messages: Path | None = None
    model_messages: Path | None = None
    plays: Sequence[Path] = ()
    limits_file: Path | None = None
    limits: Mapping[str, int] = field(default_factory=dict)  # for every game, whatever the file says


def gather(sources: Sources, warn: Callable[[str], None]) -> list[Material]:
    human = _messages(sources.human_messages or _released_messages(sources.release, "human"))
    model = _messages(sources.model_messages or _released_messages(sources.release, "machine"))
    plays = [_play(folder) for root in sources.plays for folder in _episode_folders(root)]
    table = read_limits(sources.limits_file) if sources.limits_file else {}
    materials: dict[str, Material] = {}
    for game in map(load_game, _game_locations(sources, {*human, *model})):
        if (key := game.name.lower()) in materials:
            raise InputError(f"two of the games are called {game.name!r}")
        for warning in game.warnings:
            warn(warning)
        if table and key not in table:
            warn(f"{sources.limits_file} has no row for {game.name}, which gets the default limits")
        own = tuple(play for play in plays if play.episodes[0].game == game.name)
        written = [play.message for play in own if play.message]
        materials[key] = Material(
            game,
            Limits(**table.get(key, {}) | dict(sources.limits)),
            (*map(read_advice_file, human.get(key, ())), *written),
            tuple(map(read_advice_file, model.get(key, ()))),
            own,
        )
    if plays and not any(material.plays for material in materials.values()):
        raise InputError("none of the episodes given with --play is of one of the experiment's games")
    return list(materials.values())


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None


def _released_messages(release: Path | None, writer: str) -> Path | None:
    folder = release and release / "data_input" / "descriptions" / f"{writer}_no_feedback"
    return folder if folder and folder.is_dir() else None


def _messages(folder: Path | None) -> dict[str, list[Path]]:
    """By game, in the order of their numbers."""
    if folder is None:
        return {}
    names = [(re.fullmatch(r"(.+)_([0-9]+)\.txt", path.name.lower()), path) for path in _listing(folder)]
    found: dict[str, list[Path]] = {}
    for game, _, path in sorted((name[1], int(name[2]), path) for name, path in names if name):
        found.setdefault(game, []).append(path)
    if not found:
        raise InputError(f"{folder}: no messages; expected files called GAME_0.txt, GAME_1.txt, ...")
    return found


def _game_locations(sources: Sources, described: set[str]) -> Sequence[str | Path]:
    root = sources.games_folder or (sources.release and sources.release / "games")
    if root is None:
        return sources.games or bundled_games()
    folders = {path.name.lower(): path for path in _listing(root) if any(path.glob("*_[lL][vV][lL]0.*"))}
    folders = {name.removesuffix("_v0"): path for name, path in folders.items()}
    if not folders:
        raise InputError(f"{root}: no game folders here; to run on one game's folder, use --game")
    if sources.games:
        return [folders.get(name.lower().removesuffix("_v0"), name) for name in sources.games]
    # A release may also hold games that were no part of its study, and so have no messages.
    studied = [path for name, path in folders.items() if name in described and sources.release]
    return studied or list(folders.values())


def _episode_folders(root: Path) -> Iterable[Path]:
    folders = sorted({path.parent for path in root.rglob("*.jsonl.gz")})
    if not folders:
        raise InputError(f"{root}: no episodes under this folder, such as `ppl play` writes")
    return folders


def _play(folder: Path) -> Play:
    paths = sorted(folder.glob("*.jsonl.gz"))
    episodes = tuple(map(load_episode, paths))
    if len({episode.game for episode in episodes}) > 1:
        raise InputError(f"{folder}: holds episodes of several games; give each person and game a folder")
    notes = [folder.absolute().parent / name for name in (HEARD_FILE, MESSAGE_FILE)]
    heard, message = (read_advice_file(path) if path.exists() else "" for path in notes)
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]
    return Play(episodes, heard, message, digest([hashes, heard, message]))

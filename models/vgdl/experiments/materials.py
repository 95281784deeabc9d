"""What an experiment is run on: games, their limits, messages about them, and people's play."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ppl.errors import InputError

from ..agent.match import Limits
from ..engine.observation import Episode
from ..language.listening.reading import read_advice_file
from ..perception.episodes import load_episode
from ..syntax.folder import bundled_games, games_in, load_game
from ..syntax.game import Game
from ..syntax.names import listing, looks_like_level, misnamed
from ..syntax.printer import game_digest
from .limits_file import read_limits
from .messages import check_games, message_files, slip_for

HEARD_FILE, MESSAGE_FILE = "heard.txt", "message.txt"  # beside a person's `episodes` folder


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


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
    strangers: tuple[Game, ...] = ()  # the experiment's games of other families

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
    dialect: str | None = None


def gather(sources: Sources, warn: Callable[[str], None]) -> list[Material]:
    human = message_files(sources.human_messages or _released_messages(sources.release, "human"))
    model = message_files(sources.model_messages or _released_messages(sources.release, "machine"))
    people = {folder.resolve(): folder for root in sources.plays for folder in episode_folders(root)}
    plays = [_play(folder) for folder in people.values() if episode_files(folder)]
    table = read_limits(sources.limits_file) if sources.limits_file else {}
    folders = _game_folders(sources)
    locations = _game_locations(sources, folders, {*human, *model})
    games = [load_game(location, sources.dialect) for location in locations]
    names = {game.name.lower() for game in games}
    siblings = (path for place in map(Path, locations) if place.is_dir() for path in place.parent.glob("*"))
    siblings_by_file = (
        name for place in map(Path, locations) if len(place.parts) > 1 for name in games_in(place.parent)
    )
    known = {
        *siblings_by_file,
        *names,
        *folders,
        *bundled_games(),
        *(_bare(path.name) for path in siblings if path.is_dir()),
    }
    for messages in (human, model):
        check_games(messages, names, known, warn)
    materials: dict[str, Material] = {}
    for game in games:
        if (key := game.name.lower()) in materials:
            raise InputError(f"two of the games are called {game.name!r}")
        for warning in game.warnings:
            warn(warning)
        if table and key not in table:
            for name in (name for name in table if name not in known and slip_for(name, [key])):
                raise InputError(f"{sources.limits_file}: there is no game {name!r}; did you mean {key!r}?")
            warn(f"{sources.limits_file} has no row for {game.name}, which gets the default limits")
        own = tuple(play for play in plays if play.episodes[0].game.lower() == key)
        written = [play.message for play in own if play.message]
        limits = Limits(**table.get(key, {}) | dict(sources.limits))
        for pace in {play.episodes[0].frames_per_key for play in own} - {None, limits.frames_per_key}:
            warn(
                f"people played {game.name} at {pace} frames a key, and agents play at {limits.frames_per_key}"
            )
        materials[key] = Material(
            game,
            limits,
            (*map(read_advice_file, human.get(key, ())), *written),
            tuple(map(read_advice_file, model.get(key, ()))),
            own,
        )
    if plays and not any(material.plays for material in materials.values()):
        raise InputError("none of the episodes given with --play is of one of the experiment's games")
    return [
        replace(
            own, strangers=tuple(game for game in games if family_of(game.name) != family_of(own.game.name))
        )
        for own in materials.values()
    ]


def family_of(name: str) -> str:
    """`variant_frogs_2`, `frogs3` and `Frogs` are all of one."""
    return re.sub(r"^variant_|[_\-]|v?[0-9]+$", "", name.lower())


def _released_messages(release: Path | None, writer: str) -> Path | None:
    folder = release and release / "data_input" / "descriptions" / f"{writer}_no_feedback"
    return folder if folder and folder.is_dir() else None


def _game_folders(sources: Sources) -> dict[str, Path]:
    """By name. A folder with anything like a level is a game's, so that a fault in it is told."""
    root = sources.games_folder or (sources.release and sources.release / "games")
    if root is None:
        return {}
    if not (folders := games_under(root)):
        raise InputError(f"{root}: there are no games here, nor folders of games")
    by_name = {_bare(path.name): path for path in folders}
    for path in (path for path in folders if by_name[_bare(path.name)] != path):
        raise InputError(f"{path} and {by_name[_bare(path.name)]} are both the same game; keep one")
    return by_name


def games_under(root: Path) -> list[Path]:
    folders = [path for path in listing(root) if path.is_dir() and _holds_game(path)]
    return folders + [root / name for name in games_in(root)]


def _holds_game(folder: Path) -> bool:
    name = _bare(folder.name)
    return any(looks_like_level(path, name) or path.name.lower() == f"{name}.txt" for path in listing(folder))


def _bare(name: str) -> str:
    return name.lower().removesuffix("_v0")


def _game_locations(sources: Sources, folders: dict[str, Path], described: set[str]) -> Sequence[str | Path]:
    if sources.games:
        return [folders.get(_bare(str(name)), name) for name in sources.games]
    # A release may also hold games that were no part of its study, and so have no messages.
    studied = [path for name, path in folders.items() if name in described and sources.release]
    return studied or list(folders.values()) or bundled_games()


def episode_folders(root: Path) -> Iterable[Path]:
    paths = (path for path in root.rglob("*") if ".jsonl" in path.name.lower())
    shown = (path for path in paths if not any(part[0] == "." for part in path.relative_to(root).parts))
    folders = sorted({p.parent for p in shown if p.parent.name == "episodes" or p.name.endswith(".jsonl.gz")})
    if not folders:
        raise InputError(f"{root}: no episodes under this folder, such as `ppl play` writes")
    return folders


def episode_files(folder: Path) -> list[Path]:
    """In the order of their numbers."""
    paths = [path for path in listing(folder) if re.search(r"\.jsonl|\.gz$", path.name.lower())]
    packed = {path.name for path in paths if re.fullmatch(r"[^ ()]+\.jsonl\.gz", path.name.lower())}
    for path in paths:
        if (
            path.name not in packed and f"{path.name}.gz" not in packed
        ):  # one unpacked for a look does no harm
            raise misnamed(path, "an episode", "NUMBER_lvlN.jsonl.gz")
    return [
        folder / name for name in sorted(packed, key=lambda n: re.sub(r"[0-9]+", lambda m: m[0].zfill(9), n))
    ]


def note_in(folder: Path, name: str) -> str:
    if (folder / name).exists():
        return read_advice_file(folder / name)
    for path in filter(Path.is_file, listing(folder)):
        if slip_for(path.name.lower().partition(".")[0], [Path(name).stem]):
            raise misnamed(path, "a message", name)
    return ""


def _play(folder: Path) -> Play:
    paths = episode_files(folder)
    episodes = tuple(map(load_episode, paths))
    if len({episode.game for episode in episodes}) > 1:
        raise InputError(f"{folder}: holds episodes of several games; give each person and game a folder")
    heard, message = (note_in(folder.absolute().parent, name) for name in (HEARD_FILE, MESSAGE_FILE))
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]
    return Play(episodes, heard, message, digest([hashes, heard, message]))

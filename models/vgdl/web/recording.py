"""One participant's folder, as `ppl infer`, `ppl advice write` and `ppl experiment --play` read it."""

import contextlib
import hashlib
import itertools
import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ppl.errors import InputError
from ppl.files import read_text, write_atomically
from ppl.models.folders import locked, writing_in

from ..agent.match import Limits
from ..engine.observation import Episode
from ..experiments.materials import HEARD_FILE, MESSAGE_FILE
from ..perception.episodes import episode_path, load_episode
from ..syntax.game import Game
from ..syntax.printer import game_digest

FORMAT, VERSION = "hearsay-play-session", 1
SESSION_FILE, DRAFT_FILE = "session.json", "draft.txt"
_MAX_BYTES = 1_000_000


class Terms(NamedTuple):
    """What a participant is asked to do."""

    game: Game
    limits: Limits
    seed: int
    heard: str


@dataclass
class Entry:
    """What `session.json` holds."""

    id: str  # from the link, or empty
    started: str
    game: str
    rules: str  # a digest of the rules and levels
    limits: Limits
    seed: int
    token_sha256: str  # never the token, since data gets passed round
    tab: str  # the browser tab that may write here
    tutorial: str = "skipped"  # or "begun" or "finished"
    playing: bool = False  # the real game has begun


class Recording:
    """It holds the folder until it is closed, so that a second server cannot write there too."""

    def __init__(self, folder: Path, entry: Entry) -> None:
        self.folder, self.entry, self._hold = folder, entry, contextlib.ExitStack()
        self._hold.enter_context(locked(folder))

    def close(self) -> None:
        self._hold.close()

    def save_entry(self) -> None:
        record = {"format": FORMAT, "version": VERSION, **asdict(self.entry)}
        write_atomically(self.folder / SESSION_FILE, json.dumps(record, indent=1) + "\n")

    def text(self, name: str) -> str | None:
        path = self.folder / name
        return read_text(path, _MAX_BYTES).removesuffix("\n") if path.exists() else None

    def save_draft(self, text: str) -> None:
        write_atomically(self.folder / DRAFT_FILE, text + "\n")

    def save_message(self, text: str) -> None:
        write_atomically(self.folder / MESSAGE_FILE, text + "\n")
        with writing_in(self.folder):
            (self.folder / DRAFT_FILE).unlink(missing_ok=True)

    def episodes(self) -> Iterator[Episode]:
        paths = sorted((self.folder / "episodes").glob("[0-9]*_lvl*.jsonl.gz"))
        for number, path in enumerate(paths):
            if path != episode_path(self.folder, number, (episode := load_episode(path)).level):
                raise InputError(f"{path}: expected attempt {number}; a file is missing or was renamed")
            yield episode


def enrol(root: Path, terms: Terms, name: str, tab: str) -> tuple[str, Recording]:
    """A token, and the first free folder of GAME_0, GAME_1, ..., so that nobody's play is ever replaced."""
    with writing_in(root):
        for number in itertools.count():
            if not (folder := root / f"{terms.game.name}_{number}").exists():
                root.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    folder.mkdir()
                    break
    token, now = f"{number}.{secrets.token_urlsafe(24)}", datetime.now(UTC).isoformat(timespec="seconds")
    entry = Entry(
        name, now, terms.game.name, game_digest(terms.game), terms.limits, terms.seed, _hash(token), tab
    )
    if terms.heard:
        write_atomically(folder / HEARD_FILE, terms.heard + "\n")
    return token, Recording(folder, entry)


def find(root: Path, game: Game, token: str) -> Recording | None:
    """The folder that a token opens, if any."""
    number = re.match(r"[0-9]{1,9}(?=\.)", token)
    if not number or not (path := root / f"{game.name}_{number[0]}" / SESSION_FILE).exists():
        return None
    try:
        record = json.loads(read_text(path, _MAX_BYTES))
        if (record.pop("format"), record.pop("version")) != (FORMAT, VERSION):
            raise InputError(f"{path}: this release reads only version {VERSION} of {FORMAT}")
        entry = Entry(**record | {"limits": Limits(**record["limits"])})
        if not secrets.compare_digest(entry.token_sha256, _hash(token)):
            return None
    except (json.JSONDecodeError, RecursionError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: the file is damaged") from None
    if entry.rules != game_digest(game):
        raise InputError(f"{path}: the game's rules or levels have changed since this session began")
    return Recording(path.parent, entry)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()

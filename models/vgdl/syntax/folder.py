"""Games on disk: a folder with `NAME.txt`, `NAME_lvl0.txt`, `NAME_lvl1.txt`, ..."""

import re
import stat
from pathlib import Path

from ppl.errors import InputError
from ppl.files import read_text, write_atomically
from ppl.models.folders import replacing

from .game import Game
from .lines import suggestion
from .names import listing, looks_like_level, misnamed
from .parser import parse_game
from .printer import format_game, format_level

MAX_FILE_BYTES = 200_000
MAX_LEVELS = 100

_LEVEL = r"(.+)_lvl([0-9]+)\.txt"
_BUNDLED = Path(__file__).resolve().parent.parent / "games"


def bundled_games() -> list[str]:
    """The names of the games that come with the package."""
    return sorted(folder.name for folder in _BUNDLED.iterdir() if folder.is_dir())


def load_game(game: str | Path) -> Game:
    """Read a game from its folder, or a bundled game by name. `InputError` names any file and line at fault."""
    folder = Path(game)
    try:
        if str(game) in bundled_games() and not any(map(looks_like_level, folder.glob("*"))):
            folder = _BUNDLED / game
        if not stat.S_ISDIR(folder.stat().st_mode):
            raise InputError(f"{game}: this is a file; give the game's folder")
    except FileNotFoundError:
        hint = suggestion(str(game), bundled_games()) or f"; those are {', '.join(bundled_games())}"
        raise InputError(f"{game}: no such folder or bundled game{hint}") from None
    except OSError as error:
        raise InputError(f"{game}: {error.strerror}") from None

    paths = listing(folder)
    stem, levels = _find_levels(folder, paths)
    rules = [path for path in paths if path.name.lower() == f"{stem}.txt"]
    if not rules:
        hint = suggestion(f"{stem}.txt", (path.name for path in paths if path not in levels))
        raise InputError(f"{folder}: the levels have no rule file {stem}.txt beside them{hint}")
    if len(rules) > 1:
        raise InputError(f"{folder}: both {rules[0].name} and {rules[1].name} could be the rules; keep one")
    texts = [read_text(path, MAX_FILE_BYTES) for path in levels]
    return parse_game(read_text(rules[0], MAX_FILE_BYTES), texts, rules[0].stem, f"{folder}/")


def _find_levels(folder: Path, paths: list[Path]) -> tuple[str, list[Path]]:
    found = {path: match for path in paths if (match := re.fullmatch(_LEVEL, path.name.lower()))}
    stems = sorted({match[1] for match in found.values()})
    if len(stems) > 1:
        raise InputError(f"{folder}: holds levels of several games ({', '.join(stems)}); give each a folder")
    stem = stems[0] if stems else ""
    for path in paths:
        if path not in found and path.name.lower() != f"{stem}.txt" and looks_like_level(path, stem):
            raise misnamed(path, "a level", f"{stem or 'NAME'}_lvlN.txt")
    if not stems:
        raise InputError(f"{folder}: no level files; expected NAME.txt, NAME_lvl0.txt, NAME_lvl1.txt, ...")
    if len(found) > MAX_LEVELS:
        raise InputError(f"{folder}: more levels than the limit of {MAX_LEVELS}")
    levels = sorted(found, key=lambda path: int(found[path][2]))
    for expected, path in enumerate(levels):
        if int(found[path][2]) != expected:
            raise InputError(
                f"{path}: levels count from 0, once each and without gaps; expected level {expected}"
            )
    return stem, levels


def files_of(name: str) -> tuple[str, str]:
    """The names of a game's files, with `*` for a level's number."""
    return f"{name}.txt", f"{name}_lvl*.txt"


def save_game(game: Game, folder: str | Path) -> None:
    """Write a game as files that `load_game` reads, in place of any game of that name in the folder."""
    with replacing(Path(folder), files_of(game.name)) as draft:
        write_atomically(draft / f"{game.name}.txt", format_game(game))
        for level in range(len(game.levels)):
            write_atomically(draft / f"{game.name}_lvl{level}.txt", format_level(game, level))

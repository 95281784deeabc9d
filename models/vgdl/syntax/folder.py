"""Games on disk: a folder with `NAME.txt`, `NAME_lvl0.txt`, `NAME_lvl1.txt`, ..."""

import re
from pathlib import Path

from ppl.errors import InputError
from ppl.files import read_text, write_atomically

from .game import Game
from .lines import suggestion
from .parser import parse_game
from .printer import format_game, format_level

MAX_FILE_BYTES = 200_000
MAX_LEVELS = 100

_BUNDLED = Path(__file__).resolve().parent.parent / "games"


def bundled_games() -> list[str]:
    """The names of the games that come with the package."""
    return sorted(folder.name for folder in _BUNDLED.iterdir() if folder.is_dir())


def load_game(game: str | Path) -> Game:
    """Read a game from its folder, or a bundled game by name. `InputError` names any file and line at fault."""
    folder = Path(game)
    try:
        if str(game) in bundled_games() and not any(folder.glob("*_lvl*")):
            folder = _BUNDLED / game
        files = {path.name.lower(): path for path in folder.iterdir()}
    except NotADirectoryError:
        raise InputError(f"{game}: this is a file; give the game's folder") from None
    except FileNotFoundError:
        hint = suggestion(str(game), bundled_games()) or f"; those are {', '.join(bundled_games())}"
        raise InputError(f"{game}: no such folder or bundled game{hint}") from None
    except OSError as error:
        raise InputError(f"{game}: {error.strerror}") from None

    stem, levels = _find_levels(folder, files)
    if f"{stem}.txt" not in files:
        raise InputError(f"{folder}: the levels have no rule file {stem}.txt beside them")
    rules = files[f"{stem}.txt"]
    texts = [read_text(path, MAX_FILE_BYTES) for path in levels]
    return parse_game(read_text(rules, MAX_FILE_BYTES), texts, rules.stem, f"{folder}/")


def _find_levels(folder: Path, files: dict[str, Path]) -> tuple[str, list[Path]]:
    found = [match for name in files if (match := re.fullmatch(r"([^.].*)_lvl([0-9]+)\.txt", name))]
    stems = sorted({match[1] for match in found})
    if not stems:
        raise InputError(f"{folder}: no level files; expected NAME.txt, NAME_lvl0.txt, NAME_lvl1.txt, ...")
    if len(stems) > 1:
        raise InputError(f"{folder}: holds levels of several games ({', '.join(stems)}); give each a folder")
    if len(found) > MAX_LEVELS:
        raise InputError(f"{folder}: more levels than the limit of {MAX_LEVELS}")
    found.sort(key=lambda match: int(match[2]))
    for expected, match in enumerate(found):
        if int(match[2]) != expected:
            raise InputError(
                f"{files[match[0]]}: levels count from 0 without gaps; expected level {expected}"
            )
    return stems[0], [files[match[0]] for match in found]


def save_game(game: Game, folder: str | Path) -> None:
    """Write a game as files that `load_game` reads."""
    write_atomically(Path(folder, f"{game.name}.txt"), format_game(game))
    for level in range(len(game.levels)):
        write_atomically(Path(folder, f"{game.name}_lvl{level}.txt"), format_level(game, level))

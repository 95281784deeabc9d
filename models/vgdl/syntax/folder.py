"""Games on disk: `NAME.txt` or `NAME_desc_0.txt`, ..., beside `NAME_lvl0.txt`, `NAME_lvl1.txt`, ..."""

import re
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


def load_game(game: str | Path, dialect: str | None = None) -> Game:
    """Read a game: a bundled one by name, its folder, or `FOLDER/NAME` where games share a folder.

    `dialect` overrides the frame rules that the files imply. `InputError` names any file and line at fault.
    """
    folder, stem = _locate(game)
    stem, levels = _find_levels(folder, listing(folder), stem)
    name, rules = _find_rules(folder, listing(folder), stem, levels)
    texts = [read_text(path, MAX_FILE_BYTES) for path in levels]
    if isinstance(rules, Path):
        return parse_game(read_text(rules, MAX_FILE_BYTES), texts, name, f"{folder}/", dialect=dialect)
    by_level = [read_text(path, MAX_FILE_BYTES) for path in rules]
    return parse_game(by_level, texts, name, f"{folder}/", dialect=dialect)


def games_in(folder: Path) -> list[str]:
    """The games whose levels lie in a folder, in lower case."""
    return sorted(
        {match[1] for path in listing(folder) if (match := re.fullmatch(_LEVEL, path.name.lower()))}
    )


def _locate(game: str | Path) -> tuple[Path, str]:
    """The folder, and the game's name in lower case if that was given."""
    path = Path(game)
    try:
        if str(game) in bundled_games() and not any(map(looks_like_level, path.glob("*"))):
            return _BUNDLED / game, ""
        if path.is_dir():
            return path, ""
        stem, beside = (
            path.name.lower().removesuffix(".txt"),
            games_in(path.parent) if path.parent.is_dir() else [],
        )
        if stem in beside:
            return path.parent, stem
        path.stat()
    except FileNotFoundError:
        hint = suggestion(stem, [*beside, *bundled_games()]) or f"; those are {', '.join(bundled_games())}"
        raise InputError(f"{game}: no such folder or bundled game{hint}") from None
    except OSError as error:
        raise InputError(f"{game}: {error.strerror}") from None
    raise InputError(
        f"{game}: this file has no levels of its name beside it; give the game's folder or rule file"
    )


def _numbered(paths: list[Path], pattern: str, what: str) -> list[Path]:
    found = {path: int(match[1]) for path in paths if (match := re.fullmatch(pattern, path.name.lower()))}
    ordered = sorted(found, key=found.__getitem__)
    for expected, path in enumerate(ordered):
        if found[path] != expected:
            raise InputError(
                f"{path}: {what} count from 0, once each and without gaps; expected level {expected}"
            )
    return ordered


def _find_levels(folder: Path, paths: list[Path], stem: str) -> tuple[str, list[Path]]:
    stems = games_in(folder)
    if len(stems) > 1 and not stem:
        shown = ", ".join(stems[:5]) + ", ..." * (len(stems) > 5)
        raise InputError(
            f"{folder}: holds levels of several games ({shown}); name one, as in {folder / stems[0]}"
        )
    stem = stem or "".join(stems)
    for path in paths:
        owner = max((other for other in stems if path.name.lower().startswith(other)), key=len, default=stem)
        expected = re.fullmatch(rf"{re.escape(owner)}(_lvl[0-9]+|_desc_[0-9]+)?\.txt", path.name.lower())
        if owner == stem and not expected and looks_like_level(path, stem):
            raise misnamed(path, "a level", f"{stem or 'NAME'}_lvlN.txt")
    if not stems:
        raise InputError(f"{folder}: no level files; expected NAME.txt, NAME_lvl0.txt, NAME_lvl1.txt, ...")
    levels = _numbered(paths, rf"{re.escape(stem)}_lvl([0-9]+)\.txt", "levels")
    if len(levels) > MAX_LEVELS:
        raise InputError(f"{folder}: more levels than the limit of {MAX_LEVELS}")
    return stem, levels


def _find_rules(
    folder: Path, paths: list[Path], stem: str, levels: list[Path]
) -> tuple[str, Path | list[Path]]:
    """The game's name as it is spelt, and its rule file, or one for each level."""
    rules = [path for path in paths if path.name.lower() == f"{stem}.txt"]
    by_level = _numbered(paths, rf"{re.escape(stem)}_desc_([0-9]+)\.txt", "rule files")
    if len(rivals := rules + by_level[:1]) > 1:
        raise InputError(f"{folder}: both {rivals[0].name} and {rivals[1].name} could be the rules; keep one")
    if not rivals:
        hint = suggestion(f"{stem}.txt", (path.name for path in paths if path not in levels))
        raise InputError(f"{folder}: the levels have no rule file {stem}.txt beside them{hint}")
    return rivals[0].name[: len(stem)], by_level or rules[0]


def files_of(name: str) -> tuple[str, ...]:
    """The names of a game's files, with `*` for a level's number."""
    return f"{name}.txt", f"{name}_desc_*.txt", f"{name}_lvl*.txt"


def save_game(game: Game, folder: str | Path) -> None:
    """Write a game as files that `load_game` reads, in place of any game of that name in the folder."""
    with replacing(Path(folder), files_of(game.name)) as draft:
        if not game.by_level:
            write_atomically(draft / f"{game.name}.txt", format_game(game))
        for level in range(len(game.levels)):
            if game.by_level:
                write_atomically(draft / f"{game.name}_desc_{level}.txt", format_game(game.at(level)))
            write_atomically(draft / f"{game.name}_lvl{level}.txt", format_level(game, level))

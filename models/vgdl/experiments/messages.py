"""A folder of messages, `GAME_0.txt`, `GAME_1.txt`, ..., none of which is passed over unremarked."""

import difflib
import re
from collections.abc import Callable, Collection
from pathlib import Path

from ppl.errors import InputError

from ..syntax.names import listing, misnamed

Messages = dict[str, dict[Path, int]]  # by game, in lower case: each file with its number, in order

_ABOUT = re.compile(r"(readme|licen[cs]e|notes|sources|changelog)(\.\w+)?")


def message_files(folder: Path | None) -> Messages:
    if folder is None:
        return {}
    found = []
    for path in listing(folder):
        if name := re.fullmatch(r"(.+)_([0-9]+)\.txt", path.name.lower()):
            found.append((name[1], int(name[2]), path))
        elif path.is_file() and not _ABOUT.fullmatch(path.name.lower()) and _may_be_message(path):
            raise misnamed(path, "a message", "GAME_N.txt")
    if not found:
        raise InputError(f"{folder}: no messages; expected files called GAME_0.txt, GAME_1.txt, ...")
    messages: Messages = {}
    for game, number, path in sorted(found):
        messages.setdefault(game, {})[path] = number
    return messages


def _may_be_message(path: Path) -> bool:
    return path.suffix.lower() not in (".csv", ".tsv", ".json", ".xlsx") or bool(
        re.search(r"_[0-9]+$", path.stem)
    )


def slip_for(name: str, games: Collection[str]) -> str | None:
    """The game that an unknown name was probably meant to be."""
    bare = re.sub(r"[\W_]+(v0|[0-9]*)$", "", name)
    close = difflib.get_close_matches(name, games, n=1, cutoff=0.66) if len(name) < 256 else []
    return bare if bare in games else next(iter(close), None)


def check_games(
    messages: Messages, games: Collection[str], known: Collection[str], warn: Callable[[str], None]
) -> None:
    """`games` are the experiment's. A folder may also hold messages on other games, `known` or not."""
    strangers = [name for name in messages if name not in games and name not in known]
    for name in strangers:
        meant, numbers = slip_for(name, games), set(messages[name].values())
        # Another game's messages have numbers of their own, where a mistyped one fills a gap in the series.
        own_series = len(numbers) > 1 and numbers & set(messages.get(meant or "", {}).values())
        if meant and not own_series:
            path = next(iter(messages[name]))
            raise InputError(
                f"{path}: there is no game {name!r}; did you mean {meant!r}? Rename it or move it away"
            )
    if strangers:
        folder = next(iter(messages[strangers[0]])).parent
        warn(
            f"{folder}: the messages on {', '.join(strangers)} are not read, since no such game is in the experiment"
        )

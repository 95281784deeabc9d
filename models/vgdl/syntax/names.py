"""Telling a file that was meant to be read, but is misnamed, from one that merely lies in the same folder."""

import re
from pathlib import Path

from ppl.errors import InputError

# Editors' backups, and kinds of file that hold no text of ours.
_ASIDE = re.compile(r"^[.#~]|~$|\.(bak|orig|swp|tmp|old|png|jpe?g|gif|svg|py|zip|db|ini)$|:zone\.identifier$")


def listing(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files, backups and pictures."""
    try:
        paths = sorted(folder.iterdir())
        return [p for p in paths if p.name[0] != "." and (p.is_dir() or not _ASIDE.search(p.name.lower()))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None


def misnamed(path: Path, what: str, expected: str) -> InputError:
    return InputError(
        f"{path}: this looks like {what}, but is not named {expected}; rename it or move it away"
    )


def looks_like_level(path: Path, game: str = "") -> bool:
    """`game` adds names such as `pond2.txt`, which say nothing of levels."""
    name = path.name.lower()
    numbered = game and re.match(rf"{re.escape(game)}[\W_]*(l[a-z]{{0,4}}|vll|map|stage)?[\W_]*[0-9]", name)
    return bool(numbered or re.search(r"lvl|(?<![a-z])(level|lev|lv)[\W_]*[0-9]", name)) and not path.is_dir()

"""Reading `phrases.txt` and `stances.txt`, and expanding their lines."""

import functools
import re
from pathlib import Path
from random import Random
from typing import NamedTuple

from ..claims import Claim

Phrase = list["str | list[Phrase]"]  # a sequence of texts and choices


class Frame(NamedTuple):
    """Ways to say some claims, whose colours are the slots A, B and C."""

    claims: tuple[Claim, ...]
    careful: list[Phrase]
    loose: list[Phrase]
    deniable: list[Phrase]  # "subject _ auxiliary _ rest"


class Phrasebook:
    def __init__(self, text: str) -> None:
        self.choices: dict[str, list[Phrase]] = {}
        self.frames: list[Frame] = []
        for line in re.sub(r"\n +", " ", text).splitlines():
            if line.startswith("["):
                parts = [part.split() for part in line.strip("[]").split(",") if part]
                claims = tuple(Claim(name, tuple(slots)) for name, *slots in parts)
                self.frames.append(Frame(claims, [], [], []))
            elif not self.frames and (match := re.match(r"(\w+) = (.*)", line)):
                self.choices.setdefault(match[1], []).extend(self._parse(re.sub(r" *\| *", "|", match[2])))
            elif line.startswith("!"):
                self.frames[-1].careful.extend(self._parse(line[2:]))
            elif line.startswith("~"):
                self.frames[-1].deniable.extend(self._parse(line[2:]))
            elif line and not line.startswith("#"):
                self.frames[-1].loose.extend(self._parse(line))

    def _parse(self, text: str) -> list[Phrase]:
        stack: list[list[Phrase]] = [[[]]]
        for piece in re.split(r"([(|)]|<\w+>)", text):
            if piece == "(":
                stack.append([[]])
            elif piece == "|":
                stack[-1].append([])
            elif piece == ")":
                inner = stack.pop()
                stack[-1][-1].append(inner)
            elif piece:
                stack[-1][-1].append(self.choices.setdefault(piece[1:-1], []) if piece[0] == "<" else piece)
        (options,) = stack
        return options

    def pick(self, name: str, rng: Random) -> str:
        return expand(rng.choice(self.choices[name]), rng)


def expand(phrase: Phrase, rng: Random) -> str:
    return "".join(part if isinstance(part, str) else expand(rng.choice(part), rng) for part in phrase)


@functools.cache
def phrasebook() -> Phrasebook:
    files = (Path(__file__).with_name(name) for name in ("stances.txt", "phrases.txt"))
    return Phrasebook("\n".join(file.read_text("utf-8") for file in files))

"""What every listener takes and gives."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from ppl.errors import InputError
from ppl.files import read_text

from ..claims import MAX_LENGTH, Claim

HEARD = 0.6  # the least confidence at which a claim counts as made


class Understood(NamedTuple):
    sentence: str
    claims: dict[Claim, float]  # each with the confidence that the writer asserts it


@dataclass(frozen=True)
class Reading:
    """What a listener made of one message."""

    sentences: tuple[Understood, ...]
    facts: dict[str, dict[str, float]]  # for each colour, the probability of each of the six facts
    unmatched: tuple[str, ...] = ()  # colour names that fit none of the game's
    waiting: tuple[str, ...] = ()  # sentences about whatever moves, where nothing has been seen to move
    # For each sentence, its claims about a colour that has not been seen, by the writer's name for that colour.
    unseen: dict[str, tuple[Claim, ...]] = field(default_factory=dict)

    @property
    def claims(self) -> dict[Claim, float]:
        return strongest(claims for _, claims in self.sentences)

    @property
    def not_understood(self) -> list[str]:
        pending = {*self.waiting, *self.unseen}
        return [sentence for sentence, claims in self.sentences if not claims and sentence not in pending]


class Listener(Protocol):
    def read(self, message: str, colors: Sequence[str], moving: Collection[str] | None = None) -> Reading:
        """`colors` starts with the player's. `moving` has those seen to move, if the game has been watched."""


def strongest(tables: Iterable[Mapping[Claim, float]]) -> dict[Claim, float]:
    """Each claim with the highest of its confidences."""
    merged: dict[Claim, float] = {}
    for table in tables:
        for claim, confidence in table.items():
            merged[claim] = max(confidence, merged.get(claim, 0.0))
    return merged


def check_length(message: str, source: str = "the advice") -> None:
    if len(message) > MAX_LENGTH:
        raise InputError(f"{source} has {len(message):,} characters; the limit is {MAX_LENGTH:,}")


def read_advice_file(path: str | Path) -> str:
    """The message in a UTF-8 text file."""
    message = read_text(path, max_bytes=100_000).strip()
    if "\0" in message:
        raise InputError(f"{path}: this is not UTF-8 text; save the file as UTF-8")
    check_length(message, f"{path}: the advice")
    return message

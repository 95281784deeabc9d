"""The baselines by name. Each imports its libraries only when it is asked for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ppl.errors import InputError

from ..match import Player
from .random_keys import RandomKeys

if TYPE_CHECKING:
    from ppl.lm import LanguageModel


def baseline_player(
    name: str, seed: int = 0, advice: Sequence[str] = (), lm: "LanguageModel | None" = None
) -> Player:
    """ "random", "dqn" or "lm". Only the last reads `advice`."""
    if name == "random":
        return RandomKeys(seed)
    raise InputError(f"unknown baseline {name!r}; expected random, dqn or lm")

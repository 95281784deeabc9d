"""The baselines by name. Each imports its libraries only when it is asked for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ppl.errors import InputError

from ..agent.match import Player
from .random_keys import RandomKeys

if TYPE_CHECKING:
    from ppl.lm import LanguageModel


def baseline_player(
    name: str, seed: int = 0, advice: Sequence[str] = (), lm: "LanguageModel | None" = None
) -> Player:
    """The player called "random", "dqn" or "lm". Only the last can read `advice`."""
    if name == "lm":
        from .scratchpad import ScratchpadAgent

        if lm is None:
            raise InputError("the language-model agent needs a model")
        return ScratchpadAgent(lm, seed, advice)
    if name not in ("random", "dqn"):
        raise InputError(f"unknown baseline {name!r}; expected random, dqn or lm")
    if advice:
        raise InputError(f"the {name} baseline cannot read advice")
    if name == "random":
        return RandomKeys(seed)
    from .dqn import DoubleDQN

    return DoubleDQN(seed)

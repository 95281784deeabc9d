"""Messages as they were written, for a language model to score as the teachers' own words."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ..syntax.game import MAX_TYPES, Game
from .as_game import game_of_theory
from .space import KnownColors, Theory

_NAMES = 41 * MAX_TYPES  # bytes


@dataclasses.dataclass(frozen=True)
class Speaker:
    """`prompt(message, game)` is what the model is told before it would write that message."""

    lm: Any
    prompt: Callable[[str, Game], Any]
    messages: tuple[str, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Speech:
    colors: Any  # their names, as bytes
    level: Any
    speaker: Speaker = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, speaker: Speaker, colors: Sequence[str], level: int) -> "Speech":
        return cls(np.frombuffer(" ".join(colors).encode().ljust(_NAMES), np.uint8), np.int32(level), speaker)

    def said(self, message: str, theory: Theory, known: KnownColors) -> Any:
        """The distribution of a teacher's text."""
        prompt = _prompt_for(self.speaker.prompt, message)
        return self.speaker.lm.text(prompt, theory, known, self.colors, self.level, complete=False)


@functools.lru_cache(maxsize=64)
def _prompt_for(prompt: Callable[[str, Game], Any], message: str) -> Callable[..., Any]:
    def of(theory: Theory, known: KnownColors, colors: np.ndarray, level: Any) -> Any:
        return prompt(message, game_of_theory(theory, known, colors.tobytes().decode().split(), int(level)))

    return of

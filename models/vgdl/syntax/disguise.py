"""The same game under other names and colours, to show that nothing depends on them."""

from dataclasses import replace

import numpy as np

from .colors import PALETTE
from .game import EDGE, Game


def disguise(game: Game, seed: int) -> Game:
    rng = np.random.default_rng(seed)
    numbers = rng.permutation(len(game.types))
    names = {sprite.name: f"type{number}" for sprite, number in zip(game.types, numbers, strict=True)}
    names[EDGE] = EDGE

    def renamed(group: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(names[name] for name in group)

    return replace(
        game,
        name="disguised",
        types=tuple(
            replace(sprite, name=names[sprite.name], color=color, stype=names.get(sprite.stype or ""))
            for sprite, color in zip(game.types, rng.permutation(list(PALETTE)).tolist(), strict=False)
        ),
        rules=tuple(
            replace(
                rule,
                actor=names[rule.actor],
                partner=names[rule.partner],
                target=names.get(rule.target or ""),
            )
            for rule in game.rules
        ),
        endings=tuple(replace(ending, types=renamed(ending.types)) for ending in game.endings),
        mapping=tuple((char, renamed(group)) for char, group in game.mapping),
    )

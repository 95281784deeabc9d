"""The same game under other names and colours, to show that nothing depends on them."""

from dataclasses import replace
from typing import Any

import numpy as np

from .colors import PALETTE
from .game import EDGE, Game


def disguise(game: Game, seed: int) -> Game:
    rng, types = np.random.default_rng(seed), [t for rules in game.by_level or [game] for t in rules.types]
    leaves = list(dict.fromkeys(sprite.name for sprite in types))
    names = {name: f"type{number}" for name, number in zip(leaves, rng.permutation(len(leaves)), strict=True)}
    parents = dict.fromkeys(parent for sprite in types for parent in sprite.parents)
    names = {name: f"kin{number}" for number, name in enumerate(parents)} | names | {EDGE: EDGE}
    return _renamed(
        game, names, dict(zip(game.colors, rng.permutation(list(PALETTE)).tolist(), strict=False))
    )


def _renamed(game: Game, names: dict[str, str], colors: dict[str, str]) -> Game:
    def all_of(group: tuple[str, ...]) -> Any:
        return tuple(names[name] for name in group)

    def renamed(line: Any, *fields: str, **others: Any) -> Any:
        return replace(line, **{field: names.get(getattr(line, field)) for field in fields}, **others)

    return replace(
        game,
        name="disguised",
        types=tuple(
            renamed(t, "name", "stype", "spare_stype", color=colors[t.color], parents=all_of(t.parents))
            for t in game.types
        ),
        rules=tuple(
            renamed(r, "actor", "partner", "product", "resource", written=r.written and all_of(r.written))
            for r in game.rules
        ),
        endings=tuple(replace(ending, types=all_of(ending.types)) for ending in game.endings),
        mapping=tuple((char, all_of(group)) for char, group in game.mapping),
        by_level=tuple(_renamed(rules, names, colors) for rules in game.by_level),
    )

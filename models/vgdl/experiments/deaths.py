"""Which colour a player died of. This is analysis, so it may read the true rules."""

import numpy as np

from ..engine.observation import Episode
from ..language.claims import claims_of
from ..rules.grid import CELL, VECTORS, Action
from ..syntax.game import Game


def deadly_colors(game: Game) -> list[str]:
    return [claim.colors[0] for claim in claims_of(game) if claim.predicate == "kills"]


def killer(game: Game, episode: Episode) -> str | None:
    """The deadly colour nearest to where the avatar vanished, if it did. A frame names no cause of death."""
    if len(episode.frames) < 2:
        return None
    before, after = episode.frames[-2:]
    if not after.lost or before.avatar is None or after.avatar is not None:
        return None
    you, key = int(np.flatnonzero(before.ids == before.avatar)[0]), episode.actions[-1]
    step = next((sprite.step for sprite in game.types if sprite.color == before.colors[you]), CELL)
    here = np.array([before.x[you], before.y[you]])
    ahead = here + step * np.array(VECTORS[key - Action.UP] if Action.UP <= key <= Action.RIGHT else (0, 0))
    deadly = deadly_colors(game)
    # A sprite that vanished with the avatar is taken to be where it was last seen.
    sprites = {
        sprite: (color, (x, y))
        for frame in (before, after)
        for sprite, color, x, y in zip(frame.ids.tolist(), frame.colors, frame.x, frame.y, strict=True)
        if color in deadly
    }
    for spot, reach in ((ahead, CELL), (here, CELL), (ahead, 2 * CELL)):  # the move may have been blocked
        distances = [(np.abs(spot - position).max(), color) for color, position in sprites.values()]
        if distances and min(distances)[0] < reach:
            return min(distances)[1]
    return None

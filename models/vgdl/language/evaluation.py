"""Scoring a listener's six facts against the games that the messages are about."""

from collections.abc import Iterable

import numpy as np

from ..syntax.game import Game
from .claims import FACTS, Claim, claims_of, colors_of
from .naming import meanings, name_of
from .reading import Listener
from .words import words_of


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    """The chance that a true fact outscores a false one. Ties count half."""
    return float(np.mean(np.sign(scores[labels, None] - scores[~labels]) + 1) / 2)


def fact_aucs(
    listener: Listener, messages: Iterable[tuple[Game, str]], named_only: bool = True
) -> dict[str, float]:
    """Over the colours that each message names, or over all, less the player's and the walls.

    The label is what is true of the game, so a listener loses credit where the writer is silent or wrong.
    """
    scores, labels = [], []
    for game, message in messages:
        colors, truths = colors_of(game), claims_of(game)
        names = words_of(message, [name_of(color) for color in colors]).names
        named = {color for name in names for color in meanings(name, colors, names)}
        scenery = {sprite.color for sprite in game.types if sprite.name in ("wall", "floor")}
        facts = listener.read(message, colors).facts
        for color in colors[1:]:
            if color not in scenery and (color in named or not named_only):
                scores.append([facts[color][fact] for fact in FACTS])
                labels.append([Claim(fact, (color,)) in truths for fact in FACTS])
    columns = zip(FACTS, np.array(scores).T, np.array(labels).T, strict=True)
    return {fact: auc(score, label) for fact, score, label in columns if 0 < label.sum() < len(label)}

import numpy as np
import pytest

from ppl.models.vgdl.rules.catalogue import vocabulary_of
from ppl.models.vgdl.syntax.colors import PALETTE
from ppl.models.vgdl.theory.as_game import game_of_theory
from ppl.models.vgdl.theory.prior import Prior
from ppl.models.vgdl.theory.space import Field, KnownColors, Part, Theory, space_of

CAPACITY, MOST_COLORS = 16, 8


@pytest.fixture(scope="session")
def game_from_prior():
    """Call with a seed for a theory of 3 to 8 colours, as a game."""
    vocabulary = vocabulary_of("colas")
    prior = Prior().tables(space_of(vocabulary), CAPACITY)

    def draw(seed):
        rng = np.random.default_rng(seed)

        def choices(table, *shape):
            return (np.cumsum(table, -1)[..., :-1] < rng.random((*shape, *table.shape[:-1], 1)) * 0.9999).sum(
                -1
            )

        count = rng.integers(3, MOST_COLORS + 1)
        colors, rules = choices(prior.color, CAPACITY), choices(prior.pair, CAPACITY, CAPACITY + 1)
        colors[:, Field.STYPE] %= count
        rules[..., Part.TARGET] %= count
        seen = np.arange(CAPACITY) < count
        known = KnownColors(
            seen,
            np.arange(CAPACITY) == 0,
            np.full(CAPACITY, -1),
            seen[:, None] & np.append(seen, True),
            vocabulary,
        )
        names = rng.permutation(list(PALETTE))[:count].tolist()
        return game_of_theory(Theory(colors, rules, choices(prior.clock)), known, names)

    return draw

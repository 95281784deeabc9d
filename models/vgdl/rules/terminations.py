"""The terminations: when a game ends."""

import operator

from .catalogue import built_in
from .dialects import EMPA
from .records import Termination

SPRITE_COUNTER = built_in(
    Termination(
        "SpriteCounter",
        says="you {result} when {count} {types} is left",
        manual="at most `limit` (0) of `stype` are left",
        holds=operator.le,
        rank=0,
    )
)
MULTI_SPRITE_COUNTER = built_in(
    Termination(
        "MultiSpriteCounter",
        says=SPRITE_COUNTER.says,
        manual="exactly `limit` (0) of `stype1`, `stype2`, ... are left",
        holds=operator.eq,
    )
)
TIMEOUT = built_in(
    Termination(
        "Timeout",
        says="you {result} {after} {limit} frames",
        manual="frame `limit` is reached",
        holds=operator.ge,
        counts=False,
        differs={EMPA: {"pays_while_waiting": True}},
    )
)

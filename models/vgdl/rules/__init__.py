"""The catalogue: one record for each sprite class, effect and termination, and the means to add one's own."""

from . import classes, effects, parameters, terminations
from .catalogue import add
from .dialects import Stage
from .grid import Direction
from .handles import Contact, Sprite
from .records import Effect, SpriteClass

__all__ = [
    "Contact",
    "Direction",
    "Effect",
    "Sprite",
    "SpriteClass",
    "Stage",
    "add",
    "classes",
    "effects",
    "parameters",
    "terminations",
]

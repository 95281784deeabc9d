"""The executable specification: VGDL in plain Python, written to be read. The jitted engine must agree.

It shares no step with the catalogue, so it can check it; and so it knows only the built-in classes and effects.
"""

from ...syntax.game import Game
from .colas import ColasInterpreter
from .common import Interpreter
from .empa import EmpaInterpreter


def interpreter_for(game: Game, level: int, seed: int = 0) -> Interpreter:
    return {"colas": ColasInterpreter, "empa": EmpaInterpreter}[game.dialect](game.at(level), level, seed)

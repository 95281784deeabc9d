"""An agent that learns video games, after Colas et al., "Language and Experience"."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .engine.session import replay
    from .episodes import load_episode, save_episode
    from .observation import Episode, Observation
    from .run import Result, infer, learn
    from .syntax.folder import bundled_games, load_game, save_game
    from .syntax.game import Game
    from .syntax.parser import parse_game
    from .syntax.printer import format_game
    from .theory.beliefs import Beliefs

_EXPORTS = {
    "engine.session": ("replay",),
    "episodes": ("load_episode", "save_episode"),
    "observation": ("Episode", "Observation"),
    "run": ("Result", "infer", "learn"),
    "syntax.folder": ("bundled_games", "load_game", "save_game"),
    "syntax.game": ("Game",),
    "syntax.parser": ("parse_game",),
    "syntax.printer": ("format_game",),
    "theory.beliefs": ("Beliefs",),
}
__all__ = [
    "Beliefs",
    "Episode",
    "Game",
    "Observation",
    "Result",
    "bundled_games",
    "format_game",
    "infer",
    "learn",
    "load_episode",
    "load_game",
    "parse_game",
    "replay",
    "save_episode",
    "save_game",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Reading a game, or asking for help, should not wait for JAX.
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(_import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

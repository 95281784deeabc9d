"""An agent that learns video games, after Colas et al., "Language and Experience"."""

from typing import TYPE_CHECKING

from ppl.lazy import lazy_exports

if TYPE_CHECKING:
    from .agent.run import Result, infer, learn
    from .engine.observation import Episode, Observation
    from .engine.session import replay
    from .generation.selection import generate_game
    from .language.speaking.writer import write_advice
    from .perception.episodes import load_episode, save_episode
    from .syntax.folder import bundled_games, load_game, save_game
    from .syntax.game import Game
    from .syntax.parser import parse_game
    from .syntax.printer import format_game
    from .theory.beliefs import Beliefs

__all__ = [
    "Beliefs",
    "Episode",
    "Game",
    "Observation",
    "Result",
    "bundled_games",
    "format_game",
    "generate_game",
    "infer",
    "learn",
    "load_episode",
    "load_game",
    "parse_game",
    "replay",
    "save_episode",
    "save_game",
    "write_advice",
]

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__,
        __all__,
        (
            *("syntax.folder", "engine.session", "perception.episodes"),
            *("language.speaking.writer", "agent.run", "generation.selection"),
        ),
    )

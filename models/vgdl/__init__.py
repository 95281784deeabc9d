"""An agent that learns video games, after Colas et al., "Language and Experience"."""

from typing import TYPE_CHECKING

from ppl.lazy import lazy_exports

if TYPE_CHECKING:
    from .agent.exploration import Probe
    from .agent.learner import Learner
    from .agent.policy import Policy
    from .agent.run import Result, infer, learn
    from .engine.observation import Episode, Observation
    from .engine.session import Session, replay
    from .experiments.study import run_experiment
    from .generation.selection import generate_game
    from .language.speaking.writer import write_advice
    from .people.fitting import fit_players
    from .people.recordings import Recording, load_recordings
    from .people.series import regressors
    from .perception.episodes import load_episode, save_episode
    from .rules.grid import Action
    from .syntax.folder import bundled_games, load_game, save_game
    from .syntax.game import Game
    from .syntax.parser import parse_game
    from .syntax.printer import format_game
    from .theory.beliefs import Beliefs
    from .theory.model import Rules, play_and_advice, theory_prior
    from .theory.prior import Prior
    from .theory.theorist import Inference
    from .theory.transfer import learn_prior
    from .views.fits import plot_fit
    from .views.series import plot_regressors

__all__ = [
    "Action",
    "Beliefs",
    "Episode",
    "Game",
    "Inference",
    "Learner",
    "Observation",
    "Policy",
    "Prior",
    "Probe",
    "Recording",
    "Result",
    "Rules",
    "Session",
    "bundled_games",
    "fit_players",
    "format_game",
    "generate_game",
    "infer",
    "learn",
    "learn_prior",
    "load_episode",
    "load_game",
    "load_recordings",
    "parse_game",
    "play_and_advice",
    "plot_fit",
    "plot_regressors",
    "regressors",
    "replay",
    "run_experiment",
    "save_episode",
    "save_game",
    "theory_prior",
    "write_advice",
]

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__,
        __all__,
        (
            *("syntax.folder", "engine.session", "perception.episodes"),
            *("language.speaking.writer", "theory.model", "agent.run", "agent.exploration", "agent.policy"),
            *(
                "generation.selection",
                "theory.transfer",
                "people.series",
                "people.recordings",
                "people.fitting",
            ),
            *("experiments.study", "views.series", "views.fits"),
        ),
    )

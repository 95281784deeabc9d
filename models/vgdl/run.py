"""Playing a whole game: levels, lives and reaction time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .agent.planner import Planner
from .agent.player import Agent, Oracle
from .agent.rollouts import NOOP_FRAMES
from .engine.session import Session
from .observation import Episode
from .syntax.game import Action, Game
from .theory.learner import Learner


def play_episode(
    agent: Agent, session: Session, episode: Episode, frames_per_key: int, on_key: Callable[[], None] = lambda: None
) -> None:
    """Play until the episode is over, adding to `episode` frame by frame."""
    agent.begin(episode.frames[0])
    while not episode.frames[-1].over:
        key = agent.act()
        duration = min(frames_per_key, NOOP_FRAMES) if key == Action.NOOP else frames_per_key
        for action in [key] + [Action.NOOP] * (duration - 1):
            observation = session.step(action)
            episode.actions.append(action)
            episode.frames.append(observation)
            agent.observe(action, observation)
            if observation.over:
                break
        on_key()

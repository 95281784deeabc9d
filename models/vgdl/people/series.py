"""Regressors: a row for each frame of someone's play, with what the learner would have made of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..agent.policy import Policy, key_odds
from ..engine.observation import Observation
from ..syntax.game import FRAMES_PER_SECOND
from ..theory.surprise import Forecaster
from .recordings import Recording


class Row(NamedTuple):
    player: str
    game: str
    episode: int
    level: int
    frame: int
    time: float | None  # as recorded, in seconds since 1970
    onset: float  # in seconds from the first frame; without times, at the game's own pace
    action: str | None  # what led to this frame
    events: str  # words with spaces between them
    reward: float
    surprise: float
    update: float
    update_classes: float
    update_interactions: float
    update_endings: float
    entropy: float
    action_log_prob: float | None  # at a decision


def regressors(
    recording: Recording, seed: int = 0, policy: Policy | None = None, **settings: Any
) -> Iterator[Row]:
    """`settings` are those of `Learner`, such as `prior`. `policy` gives the probability of each key."""
    learner, episodes = recording.learner(seed, **settings), recording.episodes
    forecaster, timed = Forecaster(learner.mind), all(episode.times for episode in episodes)
    for count, (number, frame, worths) in enumerate(recording.replay(learner)):
        episode, log_prob = episodes[number], None
        action = episode.actions[frame - 1] if frame else None
        if worths is not None:
            log_prob = float(np.log(key_odds(worths, **vars(policy or Policy()))[action]))
        time = episode.times[frame] if episode.times else None
        yield Row(
            recording.player,
            episode.game,
            number,
            episode.level,
            frame,
            time,
            round(episode.times[frame] - episodes[0].times[0] if timed else count / FRAMES_PER_SECOND, 3),
            None if action is None else action.name.lower(),
            " ".join(_events(episode.frames[frame - 1], episode.frames[frame])) if frame else "start",
            episode.frames[frame].reward,
            *forecaster.weigh(),
            log_prob,
        )


def _events(before: Observation, after: Observation) -> list[str]:
    happened = {
        "removal": not np.isin(before.ids, after.ids).all(),
        "birth": not np.isin(after.ids, before.ids).all(),
        "holding": before.held != after.held,
        "reward": after.reward,
        "won": after.won,
        "lost": after.lost,
        "cut_off": after.cut_off,
    }
    return [name for name, holds in happened.items() if holds]

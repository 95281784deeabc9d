"""Where moves should go: to what a theory gets wrong, or to wherever there is something to weigh."""

import numpy as np

from ..perception.journal import Scenes
from ..perception.records import Record
from ..perception.scenes import Header
from ..perception.tallies import kinds_in
from .edits import Focus
from .likelihood import Fit
from .witness import Witness, by_pair


def everywhere(witness: Witness, capacity: int) -> Focus:
    """Most proposals are refused where something happened, so those places get more."""
    tallies = witness.tallies
    eventful = by_pair(tallies.events.sum(-1), capacity) > 0
    eventful[:, :-1] |= eventful[:, :-1].T | (tallies.tested[:capacity, :capacity] > 0)
    return Focus(1 + 2 * eventful, 1 + (tallies.own_moves[:capacity] > 0), 1)


def faults_of(fit: Fit, scenes: Scenes, capacity: int) -> Focus:
    """The subject of a scene with an exception is the likeliest culprit, and then the rest of its cast."""
    headers = scenes.headers[fit.exceptions > 0]
    subjects = scenes.records[headers[:, Header.START] + headers[:, Header.SUBJECT], Record.KIND]
    own, cast = (
        (np.arange(capacity) == subjects[:, None]) * 1.0,
        kinds_in(headers[:, Header.CAST])[:, :capacity] * 1.0,
    )
    cast /= np.maximum(cast.sum(1, keepdims=True) - 1, 1)
    pairs = (3 * own.T @ cast + 2 * cast.T @ own + cast.T @ cast) * (1 - 0.7 * np.eye(capacity))
    pairs += 5 * kinds_in(fit.contradicted)[:capacity]
    colors = 3 * own.sum(0) + cast.sum(0) + 5 * kinds_in(fit.contradicted)[:capacity]
    # A fault that shows in one scene is worth nearly as much as one that shows in many.
    return Focus(
        np.sqrt(np.column_stack([pairs, own.sum(0) / 4])), np.sqrt(colors), float(fit.wrong_endings > 0)
    )

"""All that has been seen of a game, in the form that the model observes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist

from ..engine.observation import Observation
from ..engine.session import Session
from ..engine.size import Size
from ..perception.events import Frame
from ..perception.journal import Journal
from ..perception.outcomes import Outcomes
from ..perception.tallies import Tallies
from ..perception.tracker import Tracker
from ..rules.catalogue import Vocabulary
from ..rules.grid import CELL, Action
from ..syntax.colors import PALETTE
from ..syntax.game import MAX_TYPES
from .as_game import game_of_theory, with_levels
from .counts import counts_of
from .endings import boards_of
from .likelihood import Experience, fit
from .space import KnownColors, Theory


class Witness:
    """Call `begin` for each episode, and `observe` for each frame. A win leads to the next level."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.level = vocabulary, 0
        self.tracker, self.tallies = Tracker(vocabulary.dialect), Tallies()
        self.journal, self.outcomes = Journal(vocabulary), Outcomes()
        self.frames = self.begun = self.ended = 0  # the last two count episodes
        self._next_level = self._new_outcomes = 0

    @property
    def revision(self) -> int:
        """Grows whenever something happens that never has."""
        return self.journal.revision + self._new_outcomes

    def begin(self, observation: Observation, level: int | None = None) -> None:
        self.level = self._next_level = self._next_level if level is None else level
        self.tracker.begin(observation)
        self.begun += 1

    def observe(self, action: Action, observation: Observation) -> None:
        change = self.tracker.advance(action, observation)
        self.tallies.add(change, self.tracker)
        if len(change.records):
            self.journal.add(Frame(change, self.tallies, self.tracker.stride), self.level)
        self._new_outcomes += self.outcomes.add(change, self.level)
        self._next_level = self.level + observation.won
        self.frames, self.ended = self.frames + 1, self.ended + observation.over

    def known(self, capacity: int) -> KnownColors:
        tracker, slot = self.tracker, np.full(capacity, -1, np.int32)
        slot[tracker.resources] = range(len(tracker.resources))
        seen, met = (
            np.arange(capacity) < len(tracker.colors),
            by_pair(self.tallies.met | self.journal.met, capacity),
        )
        return KnownColors(seen, tracker.controlled[:capacity].copy(), slot, met, self.vocabulary)

    def experience(self, simulations: int = 0) -> Experience:
        """It shares the witness's arrays, so it must be copied to be kept."""
        slots = Size.fitting(self.vocabulary, 0, 0, len(self.tracker.resources)).slots
        return Experience(
            self.journal.scenes(),
            counts_of(self.tallies),
            boards_of(self.outcomes),
            np.int32(simulations),
            slots,
        )


def by_pair(table: np.ndarray, capacity: int) -> np.ndarray:
    """A tally by actor and partner, with the partners of a theory: its colours, and then the edge."""
    return np.ascontiguousarray(table[:capacity, [*range(capacity), MAX_TYPES]])


class Script(NamedTuple):
    """Play to be simulated. The level has a colour's number in each cell, or -1, and colour 0 is the avatar."""

    level: np.ndarray
    keys: Sequence[int]


class Play(dist.Distribution):
    """The distribution of experience under a theory. To sample from it, outside `jit`, give a `script`."""

    def __init__(self, theory: Theory, known: KnownColors, script: Script | None = None) -> None:
        super().__init__()
        self.theory, self.known, self.script = theory, known, script

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        return fit(self.theory, self.known, value).log_likelihood

    def sample(self, key: Any, sample_shape: Any = ()) -> Any:
        if self.script is None:
            raise NotImplementedError
        theory, known = jax.tree.map(np.asarray, (self.theory, self.known))
        colors, cells = list(PALETTE)[: known.seen.sum()], np.asarray(self.script.level)
        y, x = np.nonzero(cells >= 0)
        start = Observation(
            0,
            cells.shape[::-1],
            np.arange(len(x)),
            tuple(colors[k] for k in cells[y, x]),
            CELL * x,
            CELL * y,
            None,
        )
        game = with_levels(game_of_theory(theory, known, colors), [start])
        session, witness = Session(game, 0, int(jax.random.bits(key))), Witness(known.vocabulary)
        witness.tracker.colors += colors
        witness.tracker.resources += np.argsort(known.slot)[np.sort(known.slot) >= 0].tolist()
        witness.begin(frame := session.observe())
        for action in self.script.keys:
            if not frame.over:
                witness.observe(Action(int(action)), frame := session.step(int(action)))
        return witness.experience()

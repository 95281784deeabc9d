"""P(experience | theory): the stored transitions, spawn rates and lifetimes, and how episodes ended."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ..engine.size import Size
from ..engine.world import World
from ..native import kernel
from ..native.scalar import Column, Memory, Scalar, at, i32
from ..perception.clips import MAX_CLIPS, Clip, Clips, as_arrays
from ..perception.tallies import Tallies
from ..perception.tracker import Tracker
from ..rules.catalogue import Vocabulary
from ..syntax.game import MAX_TYPES
from .counts import Counts, counts_of, score_counts
from .decoding import decode, new_program
from .digests import PAIR_WORDS, PAIRS, write_digests
from .replay import Replay
from .space import KnownColors, Theory

HOPELESS = 60.0  # a theory this far behind its rival in log likelihood would never be accepted in its place


class Fit(NamedTuple):
    """How well a theory explains experience, and where to look for its faults."""

    log_likelihood: Any
    contradicted: Any  # a bit for each colour whose class or numbers the counts contradict
    wrong_endings: Any
    scores: Any  # for each clip, its log likelihood
    mistaken: Any  # for each clip, a bit for each kind that took part in an unexplained event
    suspects: Any  # for each kind, a bit for each kind that was near it then
    contacts: Any  # for each clip, a bit for each pair that touched; see `digests`
    digests: Any


class Hypothesis(NamedTuple):
    theory: Theory
    fit: Fit


NO_RIVAL = Fit._make(
    [
        np.float32(-np.inf),
        *np.zeros(2, np.int32),
        np.zeros(MAX_CLIPS, np.float32),
        *(np.zeros(length, np.int32) for length in (MAX_CLIPS, MAX_TYPES, MAX_CLIPS * PAIR_WORDS, PAIRS + 1)),
    ]
)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Experience:
    """Everything that the likelihood reads, as arrays of fixed size."""

    clips: Clips
    counts: Counts
    seed: Any
    rival: Fit  # of a theory that was scored on this same experience already; see `fit`
    size: Size = dataclasses.field(metadata={"static": True})
    simulations: int | None = dataclasses.field(metadata={"static": True})

    def against(self, rival: Fit) -> "Experience":
        return dataclasses.replace(self, rival=rival)


def known_colors(tracker: Tracker, tallies: Tallies, capacity: int, vocabulary: Vocabulary) -> KnownColors:
    slot = np.full(capacity, -1, np.int32)
    slot[tracker.resources] = range(len(tracker.resources))
    seen, met = (
        np.arange(capacity) < len(tracker.colors),
        tallies.met[:capacity, [*range(capacity), MAX_TYPES]],
    )
    return KnownColors(
        seen, tracker.controlled[:capacity].copy(), slot, np.ascontiguousarray(met), vocabulary
    )


def experience_of(
    clips: Sequence[Clip], tallies: Tallies, capacity: int, size: Size, simulations: int | None, seed: int
) -> Experience:
    return Experience(
        as_arrays(clips), counts_of(tallies, capacity), np.int32(seed), NO_RIVAL, size, simulations
    )


@kernel(returns=Fit, lanes_for_a_thread=4)
def fit(theory: Theory, known: KnownColors, experience: Experience) -> tuple[Any, ...]:
    """A rival saves work: the clips that it must score alike are not replayed, and a hopeless theory scores -inf."""
    program = new_program(known)
    digests = program.memory.exact_column(PAIRS + 1)
    of_kind = program.memory.column(2 * MAX_TYPES)

    def link() -> Scalar:
        fits = decode(program, theory, known)
        program.index()
        write_digests(program, digests, of_kind, exact_rates=bool(experience.simulations))

        @program.memory.each(known.capacity)
        def _(kind: Scalar) -> None:
            program.partners[kind] = -1  # so that the replay finds every contact, and can note it

        return fits

    linked, fits = program.memory.run_for(link)
    world = World(Memory(), experience.size, new_program(known, linked))
    replay = Replay(world, experience.clips, experience.simulations, experience.seed)
    changed, births = world.memory.column(PAIR_WORDS), world.memory.column(MAX_TYPES, real=True)

    def score() -> tuple[Scalar, ...]:
        rest, *faults = score_counts(
            world, theory, known, experience.counts, births, not experience.simulations
        )
        replayed = _replay_changes(replay, experience.rival, digests.of(linked), changed, rest)
        return jnp.where(fits, rest + replayed, -jnp.inf), *faults

    result, totals = world.memory.run_for(score)
    columns = replay.scores, replay.mistaken, replay.suspects, replay.contacts
    return *totals, *(column.of(result) for column in columns), digests.of(linked)


def _replay_changes(replay: Replay, rival: Fit, digests: jax.Array, changed: Column, rest: Scalar) -> Scalar:
    """The sum of the clips' scores, or -inf once it is clear that the rival is far better."""
    memory, count = replay.memory, replay.clips.count
    all_changed = (rival.log_likelihood == -jnp.inf) | (at(digests, PAIRS) != at(rival.digests, PAIRS))

    @memory.each(PAIRS)
    def _(pair: Scalar) -> None:
        changed[pair >> 5] |= i32(at(digests, pair) != at(rival.digests, pair)) << (pair & 31)

    def differs(clip: Scalar) -> Scalar:
        words = (
            at(rival.contacts, clip * PAIR_WORDS + word) & changed[word] != 0 for word in range(PAIR_WORDS)
        )
        return all_changed | (sum(map(i32, words)) != 0)

    def par(clip: Scalar) -> Scalar:
        """Where the rival failed, all might be made good."""
        return jnp.where(at(rival.mistaken, clip) == 0, at(rival.scores, clip), 0.0)

    def survey(clip: Scalar, so_far: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        return so_far[0] + par(clip), so_far[1] | ((at(rival.mistaken, clip) != 0) & differs(clip))

    # The suspects come from all the faulty clips together, so if one of those changes, all are replayed.
    lead, blame_anew = memory.fold(count, survey, (HOPELESS + rest - rival.log_likelihood, all_changed))
    memory.when(~blame_anew)(lambda: memory.write_block(replay.suspects.start, rival.suspects))

    def score_next(progress: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        clip, lead, total = progress

        def copy() -> None:
            replay.scores[clip], replay.mistaken[clip] = at(rival.scores, clip), at(rival.mistaken, clip)
            for word in range(PAIR_WORDS):
                replay.contacts[clip * PAIR_WORDS + word] = at(rival.contacts, clip * PAIR_WORDS + word)

        memory.either(
            differs(clip) | (blame_anew & (at(rival.mistaken, clip) != 0)),
            lambda: replay.score_clip(clip),
            copy,
        )
        return clip + 1, lead + replay.scores[clip] - par(clip), total + replay.scores[clip]

    lead, total = memory.loop(lambda p: (p[0] < count) & (p[1] >= 0), score_next, (0, lead, 0.0))[1:]
    return jnp.where(lead < 0, -jnp.inf, total)


class Play(dist.Distribution):
    """The distribution of experience under a theory. It can only be observed; it then holds the `fit`."""

    def __init__(self, theory: Theory, known: KnownColors) -> None:
        super().__init__()
        self.theory, self.known = theory, known

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        self.fit = fit(self.theory, self.known, value)
        return self.fit.log_likelihood

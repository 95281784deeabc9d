"""P(experience | theory): every distinct event, the running counts, and how episodes ended."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..engine.compiled import workshop
from ..engine.size import Size
from ..native import kernel
from ..native.scalar import Scalar, at, i32, look_up
from ..perception.journal import MAX_SCENES, Scenes
from ..perception.pursuit import chasers_of
from ..rules.classes import RANDOM_NPC
from ..syntax.game import MAX_TYPES
from .counts import Counts, score_counts
from .decoding import count_seen, decode, most_rules
from .digests import TOPICS, WORDS, write_digests
from .endings import Boards, wrong_endings
from .replay import EXCEPTION, Replay
from .space import Entries, KnownColors, Theory


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Experience:
    """Everything that the likelihood reads, as arrays of fixed size. No theory had a say in any of it."""

    scenes: Scenes
    counts: Counts
    boards: Boards
    simulations: Any  # if not 0, a random move's odds are its frequency in this many
    slots: int = dataclasses.field(metadata={"static": True})  # for resources


class Fit(NamedTuple):
    """How well a theory explains experience, and where its faults are."""

    log_likelihood: Any
    contradicted: Any  # a bit for each colour whose class or numbers the counts contradict
    wrong_endings: Any
    counted: Any  # the log likelihood of the counts
    scores: Any  # for each scene, its log likelihood
    exceptions: Any  # and the number of its parts that the theory cannot produce

    @property
    def faults(self) -> int:
        return int(self.exceptions.sum()) + int(self.wrong_endings) + int(self.contradicted).bit_count()


class Scorer:
    """The likelihood of a theory in memory. After an edit, it replays only the scenes that can have changed."""

    def __init__(self, known: KnownColors, experience: Experience) -> None:
        self.known, self.experience = known, experience
        rules = most_rules(known.capacity)
        self.world = workshop(Size(known.vocabulary, 256, 32, experience.slots), rules)
        self.memory = memory = self.world.memory
        self.theory = Entries(memory, known.capacity)
        self._levels, self._chaser, self._of_kind = (
            memory.column(rules),
            memory.column(MAX_TYPES),
            memory.column(2 * MAX_TYPES),
        )
        self._replay = Replay(
            self.world, experience.scenes, self._levels, self._chaser, experience.simulations
        )
        # Of each pair, the first is of the theory that was last kept, and the second of the one on trial.
        self.scores, self._new_scores = (memory.column(MAX_SCENES, real=True) for _ in range(2))
        self.exceptions, self._new_exceptions = (memory.column(MAX_SCENES) for _ in range(2))
        self._topics, self._new_topics = (memory.table(MAX_SCENES, WORDS) for _ in range(2))
        self._digests, self._new_digests = (memory.exact_column(TOPICS) for _ in range(2))
        self.counted, self._new_counted, self.wrong_endings, self._new_wrong_endings = memory.table(
            1, 4, real=True
        )
        self.contradicted, self._new_contradicted = memory.table(1, 2)
        self._changed, self._affected, self._num_affected = (
            memory.exact_column(WORDS),
            memory.column(MAX_SCENES),
            memory.column(),
        )

    def gain(self, needed: Scalar, anew: Scalar, endings: Scalar) -> Scalar:
        """Of the theory as it stands over the one last kept; or -inf, once it is sure to be less than `needed`.

        `anew` says that none was kept, and `endings` that those may have changed.
        """
        memory, experience, count = self.memory, self.experience, count_seen(self.memory, self.known)
        program = self.world.program
        self._link(count)
        counted, self._new_contradicted.value = score_counts(
            program, count, experience.counts, self._chaser, experience.scenes.steps
        )
        self._let_chasers_wander(count)
        wrong = memory.choose(
            anew | endings,
            lambda: wrong_endings(memory, self.theory, self.known, experience.boards),
            self.wrong_endings.value,
        )
        self._new_counted.value, self._new_wrong_endings.value = counted, wrong
        gain = counted - self.counted.value + EXCEPTION * (wrong - self.wrong_endings.value)
        at_stake = self._list_affected(anew)

        def replay_next(so_far: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            number, gain, at_stake = so_far
            scene = self._affected[number]
            score, self._new_exceptions[scene] = self._replay.score(scene)
            self._new_scores[scene] = score = score * at(experience.scenes.powers, scene)
            for word, column in enumerate(self._new_topics):
                column[scene] = self._replay.topics[word]
            return number + 1, gain + (score - self.scores[scene]), at_stake + self.scores[scene]

        def has_hope(so_far: tuple[Scalar, ...]) -> Scalar:
            # No scene scores above 0. The margin is for rounding.
            return (so_far[0] < self._num_affected.value) & (so_far[1] + so_far[2] > needed - 0.1)

        done, gain, _ = memory.loop(has_hope, replay_next, (0, gain, at_stake))
        return jnp.where(done == self._num_affected.value, gain, -jnp.inf)

    def keep(self) -> None:
        """The theory that was just scored in full."""
        self.memory.copy_block(self._digests.start, self._new_digests.start, TOPICS)
        self.counted.value, self.contradicted.value = self._new_counted.value, self._new_contradicted.value
        self.wrong_endings.value = self._new_wrong_endings.value

        @self.memory.each(self._num_affected.value)
        def _(number: Scalar) -> None:
            scene = self._affected[number]
            self.scores[scene], self.exceptions[scene] = self._new_scores[scene], self._new_exceptions[scene]
            for old, new in zip(self._topics, self._new_topics, strict=True):
                old[scene] = new[scene]

    def _link(self, count: Scalar) -> None:
        program, vocabulary = self.world.program, self.known.vocabulary
        program.clear()
        decode(program, self.theory, self.known, self._levels)
        program.index()
        write_digests(program, self._levels, count, self._new_digests, self._of_kind)
        chasers = chasers_of(vocabulary)
        numbers = [chasers.index(cls) + 1 if cls in chasers else 0 for cls in vocabulary.classes.values()]

        @self.memory.each(count)
        def _(kind: Scalar) -> None:
            program.partners[kind] = -1  # so that a replay finds every contact, and can note it
            self._chaser[kind] = look_up(numbers, program.kinds.cls[kind])

    def _let_chasers_wander(self, count: Scalar) -> None:
        """Their targets are not in the scenes. Which way they went is scored from the journal's pursuits."""
        kinds, vocabulary = self.world.program.kinds, self.known.vocabulary
        plain = [cls.act is None for cls in vocabulary.classes.values()]

        @self.memory.each(count)
        def _(kind: Scalar) -> None:
            wanders = (self._chaser[kind] != 0) & (look_up(plain, kinds.cls[kind]) != 0)
            kinds.cls[kind] = jnp.where(wanders, vocabulary.number[RANDOM_NPC.name], kinds.cls[kind])

    def _list_affected(self, anew: Scalar) -> Scalar:
        """Returns the most that they can gain. Those that have anything to gain come first, to settle that soon."""
        memory = self.memory
        memory.write_block(self._changed.start, jnp.zeros(WORDS, np.int32))

        @memory.each(TOPICS)
        def _(topic: Scalar) -> None:
            self._changed[topic >> 5] |= i32(self._digests[topic] != self._new_digests[topic]) << (topic & 31)

        changed = [self._changed[word] for word in range(WORDS)]

        def consider(scene: Scalar, so_far: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            def add() -> tuple[Scalar, ...]:
                length, poor, at_stake = so_far
                place = jnp.where(self.scores[scene] < 0, poor, length)
                self._affected[length] = self._affected[place]
                self._affected[place] = scene
                return length + 1, poor + i32(self.scores[scene] < 0), at_stake - self.scores[scene]

            shared = sum(
                i32(column[scene] & word != 0) for column, word in zip(self._topics, changed, strict=True)
            )
            return memory.choose(anew | (shared != 0), add, so_far)

        scenes = self.experience.scenes.count * i32(anew | (sum(i32(word != 0) for word in changed) != 0))
        self._num_affected.value, _, at_stake = memory.fold(scenes, consider, (0, 0, 0.0))
        return at_stake


@kernel(returns=Fit, lanes_for_a_thread=2)
def fit(theory: Theory, known: KnownColors, experience: Experience) -> tuple[Any, ...]:
    scorer = Scorer(known, experience)

    def run() -> Scalar:
        scorer.theory.load(theory)
        total = scorer.gain(-jnp.inf, jnp.bool_(True), True)
        scorer.keep()
        return total

    result, total = scorer.memory.run_for(run)
    faults = (column.of(result)[0] for column in (scorer.contradicted, scorer.wrong_endings, scorer.counted))
    return total, *faults, scorer.scores.of(result), scorer.exceptions.of(result)

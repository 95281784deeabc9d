"""Proposals that rewrite one rule of a theory, aimed at the events that the theory fails to explain.

A move picks an *edit* (which entries) and a place (which colours), and draws new values from the guide. It
then swaps them with the old ones, which is its own inverse. Few of a theory's entries take part, so this is
scalar code.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import lax

from ppl import Trace, gen, sample
from ppl.inference import accept, involutive_mh

from ..engine import dice
from ..native import kernel
from ..native.scalar import Memory, Scalar, at, f32, has_bit, i32, look_up
from .decoding import count_seen
from .edits import EDITS, NUM_PLACES, Aim, each_entry, most_entries
from .likelihood import Hypothesis
from .model import as_choices, game_model
from .space import Field, KnownColors, Theory, entry_at, shapes_of, space_of, starts_of

FOCUS = 4.0  # the odds that a move goes to a known fault and not to just anywhere
_EDIT, _A, _B, _VALUES = range(4)  # a move is a vector: the edit, its two colours, and the new values


class _Odds:
    """For each sort of place, a weight for each pair of colours. Their sum is 1, plus FOCUS if any is at fault."""

    def __init__(self, hypothesis: Hypothesis, known: KnownColors, aim: Aim) -> None:
        self.hypothesis, self.known, self.aim, self.memory = hypothesis, known, aim, Memory()
        self.width = known.capacity + 1
        self.anywhere, self.at_fault = self.memory.table(
            known.capacity * self.width * NUM_PLACES, 2, real=True
        )
        self.total_anywhere, self.total_at_fault = self.memory.table(NUM_PLACES, 2, real=True)

    def work_out(self) -> None:
        memory, mistaken = self.memory, self.hypothesis.fit.mistaken
        self.count = count_seen(memory, self.known)
        blamed = memory.fold(len(mistaken), lambda clip, mask: mask | at(mistaken, clip), 0)

        def weigh(a: Scalar, b: Scalar, _: None) -> None:
            for place, (anywhere, at_fault) in enumerate(self._weights(a, b, blamed)):
                self.anywhere[self._cell(place, a, b)], self.at_fault[self._cell(place, a, b)] = (
                    anywhere,
                    at_fault,
                )
                self.total_anywhere[place] += f32(anywhere)
                self.total_at_fault[place] += f32(at_fault)

        self.fold_pairs(weigh, None)

    def fold_pairs(self, body: Any, carry: Any) -> Any:
        memory, count, edge = self.memory, self.count, self.known.capacity

        def by_actor(a: Scalar, carry: Any) -> Any:
            return memory.fold(
                count + 1, lambda b, carry: body(a, jnp.where(b == count, edge, b), carry), carry
            )

        return memory.fold(count, by_actor, carry)

    def _cell(self, place: Scalar, a: Scalar, b: Scalar) -> Scalar:
        return (a * self.width + b) * NUM_PLACES + place

    def _weights(self, a: Scalar, b: Scalar, blamed: Scalar) -> list[tuple[Scalar, Scalar]]:
        """For a pair, a colour, an ending and all the endings."""
        (theory, fit), known, aim = self.hypothesis, self.known, self.aim
        at_edge, allowed = b == known.capacity, f32(at(known.met, a, b)) * at(aim.pairs, a, b)
        suspect = has_bit(at(fit.suspects, a), b) | has_bit(at(fit.suspects, b), a)
        space = space_of(known.vocabulary)
        # A random walk explains any path, so it is never at fault, yet it may be a poor account of a chase.
        erratic = look_up(
            [space.traits(cls).erratic for cls in space.classes], at(theory.colors, a, Field.CLASS)
        )

        def counted(kind: Scalar) -> Scalar:
            has_role = at(theory.colors, kind, Field.WIN) | at(theory.colors, kind, Field.LOSS) != 0
            return f32(has_role) + at(aim.goals, kind)

        ending, first, wrong = (
            counted(a) * counted(b) * f32(~at_edge),
            f32(a | b == 0),
            f32(fit.wrong_endings > 0),
        )
        return [
            (allowed, (allowed > 0) & jnp.where(at_edge, has_bit(blamed, a), suspect)),
            (i32(b == 0) * (1 + 2 * erratic), (b == 0) & has_bit(blamed | fit.contradicted, a)),
            (ending, ending * wrong),
            (first, first * wrong),
        ]

    def of_place(self, edit: Scalar, a: Scalar, b: Scalar) -> Scalar:
        place = look_up(EDITS.place, edit)
        return sum(
            odds * weights[self._cell(place, a, b)] / jnp.maximum(totals[place], 1e-9)
            for odds, weights, totals in (
                (1, self.anywhere, self.total_anywhere),
                (FOCUS, self.at_fault, self.total_at_fault),
            )
        )

    def mass(self, edit: Scalar) -> Scalar:
        place = look_up(EDITS.place, edit)
        return f32(self.total_anywhere[place] > 0) + FOCUS * f32(self.total_at_fault[place] > 0)

    def of_edit(self, edit: Scalar) -> Scalar:
        return at(self.aim.edits, edit) * self.mass(edit)

    def total(self) -> Scalar:
        return self.memory.fold(len(EDITS.place), lambda edit, total: total + self.of_edit(edit), 0.0)


def _pick(weight: Scalar, option: Any, so_far: tuple[Scalar, Any]) -> tuple[Scalar, Any]:
    """One step of a draw by the inverse of a running sum. Rounding can only favour the last that is possible."""
    left, chosen = so_far
    takes = (left >= 0) & (weight > 0)
    return left - weight, jax.tree.map(lambda new, old: jnp.where(takes, new, old), option, chosen)


def _width(guide: Theory, address: Scalar) -> Scalar:
    _, start, stop, _ = starts_of(len(guide.colors))
    return jnp.where((address >= start) & (address < stop), guide.rules.shape[-1], guide.colors.shape[-1])


@kernel()
def _draw(key: jax.Array, hypothesis: Hypothesis, known: KnownColors, aim: Aim) -> jax.Array:
    odds = _Odds(hypothesis, known, aim)
    memory, move = odds.memory, odds.memory.exact_column(_VALUES + most_entries(known.capacity))

    def uniform(slot: Scalar) -> Scalar:
        purpose = lax.bitcast_convert_type(jnp.int32(slot), np.uint32)
        return f32(i32(dice.roll(at(key, 0), at(key, 1), purpose, purpose >> 1))) * 2.0**-dice.BITS

    def draw_value(slot: Scalar, address: Scalar) -> None:
        move[_VALUES + slot] = memory.loop(
            lambda state: (state[0] < _width(aim.guide, address)) & (state[1][0] >= 0),
            lambda state: (state[0] + 1, _pick(entry_at(aim.guide, address, state[0]), *state)),
            (0, (uniform(_VALUES + slot), 0)),
        )[1][1]

    def draw() -> None:
        odds.work_out()
        start = uniform(_EDIT) * odds.total(), 0
        edit = memory.fold(
            len(EDITS.place), lambda edit, so_far: _pick(odds.of_edit(edit), edit, so_far), start
        )[1]
        origin = uniform(_A) * odds.mass(edit), (0, 0)
        a, b = odds.fold_pairs(lambda a, b, so_far: _pick(odds.of_place(edit, a, b), (a, b), so_far), origin)[
            1
        ]
        move[_EDIT], move[_A], move[_B] = edit, a, b
        each_entry(memory, known, edit, a, b, draw_value)

    return move.of(memory.run(draw))


@kernel()
def _log_odds(move: jax.Array, hypothesis: Hypothesis, known: KnownColors, aim: Aim) -> Scalar:
    odds = _Odds(hypothesis, known, aim)
    total, (edit, a, b) = odds.memory.column(real=True), (at(move, slot) for slot in range(_VALUES))

    def add_value(slot: Scalar, address: Scalar) -> None:
        total.value += jnp.log(entry_at(aim.guide, address, at(move, _VALUES + slot)))

    def score() -> Scalar:
        odds.work_out()
        each_entry(odds.memory, known, edit, a, b, add_value)
        return total.value + jnp.log(at(aim.edits, edit) * odds.of_place(edit, a, b) / odds.total())

    return odds.memory.run_for(score)[1]


class Moves(dist.Distribution):
    """The distribution of moves from a theory."""

    def __init__(self, hypothesis: Hypothesis, known: KnownColors, aim: Aim) -> None:
        super().__init__(event_shape=(_VALUES + most_entries(known.capacity),))
        self.given = hypothesis, known, aim

    def sample(self, key: Any, sample_shape: Any = ()) -> jax.Array:
        return _draw(jax.random.key_data(key), *self.given)

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        return _log_odds(value, *self.given)


@gen
def rewrite(trace: Trace, aim: Aim) -> None:
    sample("move", Moves(trace.retval, trace.args[1], aim))


@kernel()
def _exchange(theory: Theory, known: KnownColors, move: jax.Array) -> tuple[jax.Array, ...]:
    """The new theory's three arrays, and the move back."""
    memory, starts = Memory(), starts_of(known.capacity)
    entries, back = memory.exact_column(starts[-1]), memory.exact_column(len(move))

    def exchange(slot: Scalar, address: Scalar) -> None:
        back[_VALUES + slot], entries[address] = entries[address], at(move, _VALUES + slot)

    def run() -> None:
        for start, array in zip(starts, (*theory, move), strict=True):
            memory.write_block(start, array.ravel())
        each_entry(memory, known, at(move, _EDIT), at(move, _A), at(move, _B), exchange)

    result = memory.run(run)
    shapes = *shapes_of(known.capacity), move.shape
    return tuple(
        result[start : start + np.prod(s)].reshape(s) for start, s in zip(starts, shapes, strict=True)
    )


def swap(trace: Trace, proposal: Trace) -> tuple[dict[str, Any], dict[str, Any]]:
    known = trace.args[1]
    *theory, back = _exchange(trace.retval.theory, known, proposal["move"])
    return as_choices(Theory(*theory), known), {"move": back}


def _as_rival(trace: Trace) -> Trace:
    """The same trace, whose updates reuse its own scoring."""
    prior, known, experience, assertions = trace.args
    return trace.replace(args=(prior, known, experience.against(trace.retval.fit), assertions))


def hastings_move(aim: Aim, key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
    new, accepted = involutive_mh(key, game_model, _as_rival(trace), rewrite, swap, (aim,), jacobian=False)
    return new.replace(args=trace.args), accepted


def uncorrected_move(aim: Aim, key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
    """The paper's move: accepted on the ratio of posteriors alone, so it leans towards what the guide likes."""
    proposal_key, update_key, accept_key = jax.random.split(key, 3)
    changes, _ = swap(trace, rewrite.simulate(proposal_key, (trace, aim)))
    new, weight, _ = game_model.update(update_key, _as_rival(trace), changes)
    return accept(accept_key, trace, new.replace(args=trace.args), weight)

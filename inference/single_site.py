"""Many MH moves on single elements of a loop, each at a cost that does not grow with the loop's length."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ppl import weights
from ppl.arrays import choose, either
from ppl.choices import Choices, Entries, Selection, read_choices, read_selection, unknown
from ppl.data import takes_data
from ppl.generative import GenerativeFunction
from ppl.inference.execution import Boxed, check_count, compiled
from ppl.inference.failures import noted
from ppl.inference.inside_loop import InsideLoop
from ppl.inference.metropolis import unproposed
from ppl.jax_internals import as_one_kernel
from ppl.keys import Key, derive, uniform
from ppl.loops import differs, put, take
from ppl.observations import latent_part, lost, overwritten, released
from ppl.trace import Site, Trace, total

Move = Selection | Callable[[Key, Trace], Choices]


class State(NamedTuple):
    """The sites of a loop's elements, and the carries into and out of them. Or the same for one element."""

    sites: dict[str, Site]
    before: Any
    after: Any


class Plan(NamedTuple):
    """A move that is about to be made."""

    key: Key
    place: Any
    element: State
    given: Entries
    threshold: Any


@takes_data
def single_site_mh(
    key: Key, model: GenerativeFunction, trace: Trace, move: Move, num_moves: int, *, loop: str = ""
) -> tuple[Trace, jax.Array]:
    """Make `num_moves` moves, each on a random element of the `Scan` or `Vmap` called at `loop`.

    `move` is a selection to redraw in that element, or a symmetric proposal `move(key, element)` that reads
    the element's choices and returns new ones. Whatever follows the loop in the model accepts or rejects all
    the moves together. Returns the trace and the acceptance rate. The model must be one that compiles.
    """
    check_count("num_moves", num_moves)
    return compiled(_sweep)(key, model, trace, move, int(num_moves), loop)


def _sweep(key: Key, model: GenerativeFunction, trace: Trace, move: Move, count: int, loop: str) -> Any:
    inside = InsideLoop(model, trace, loop)
    check_count("the length of the loop", inside.length)
    first = inside.element(take(inside.sites, 0), 0)
    named = read_choices(move(key, first)) if callable(move) else read_selection(move)
    inside.trace = released(trace, named)
    after = trace.loops[loop].carry
    before = jax.tree.map(
        lambda first, rest: jnp.concatenate([jnp.asarray(first, rest.dtype)[None], rest[:-1]]),
        inside.first_carry,
        after,
    )
    indices = (uniform(derive(key, "element"), (count + 1,)) * inside.length).astype(int)
    thresholds = jnp.log(uniform(derive(key, "accept"), (count,)))

    def prepare(state: State, number: Any) -> Boxed:
        index, own_key = take(indices, number), derive(key, "move", number)
        element = take(state, index)
        given = read_choices(move(own_key, inside.element(element.sites, index))) if callable(move) else {}
        return Boxed.of(Plan(own_key, index, element, given, take(thresholds, number)))

    def step(carried: tuple[State, Boxed], number: Any) -> tuple[Any, Any]:
        state, log_ratio = _one_move(inside, move, carried[0], carried[1].tree)
        return (state, prepare(state, number + 1)), log_ratio

    def sweep() -> tuple[Any, Any]:
        start = State(inside.sites, before, after)
        return jax.lax.scan(step, (start, prepare(start, 0)), jnp.arange(count))

    (state, _), log_ratios = as_one_kernel(sweep)
    trace, kept = inside.finish(derive(key, "finish"), state.sites)
    trace = noted(trace, "nan_ratios", jnp.isnan(log_ratios).sum(), lambda: dict.fromkeys(named, True))
    return trace, kept * (thresholds < log_ratios).mean()


def _one_move(inside: InsideLoop, move: Move, state: State, plan: Plan) -> tuple[State, Any]:
    """Weigh a move without writing anything, and replay it if it is accepted.

    XLA copies an array that one iteration reads and then writes. So each element is read at the end of the
    iteration before the one that overwrites it.
    """

    key, index, element, _, threshold = plan

    def outcome(element: State, index: Any, carry: Any, new: Trace) -> tuple[Any, State]:
        """Whether the change reaches the next element, and the changed element."""
        after = jax.tree.map(lambda leaf, like: jnp.asarray(leaf, like.dtype), new.retval, element.after)
        return differs(after, element.after) & (index + 1 < inside.length), State(new.sites, carry, after)

    def follow(element: State, index: Any, carry: Any) -> tuple[Any, State, Any]:
        old = inside.element(element.sites, index)
        new = inside.rerun(derive(key, "later", index), old, carry, index)
        return *outcome(element, index, carry, new), weights.regenerate_weight(old, new, {})

    def write(state: State, index: Any, changed: State, element: State) -> State:
        return jax.tree.map(
            lambda whole, a, b: whole if a is b else put(whole, index, a), state, changed, element
        )

    def weigh(progress: tuple[Any, ...]) -> tuple[Any, ...]:
        _, index, carry, log_ratio = progress
        more, changed, weight = follow(take(state, index), index, carry)
        return more, index + 1, changed.after, total([log_ratio, weight], [log_ratio, weight])

    def replay(progress: tuple[Any, ...]) -> tuple[Any, ...]:
        _, index, carry, element, state = progress
        more, changed, _ = follow(element, index, carry)
        state = write(state, index, changed, element)
        return more, index + 1, changed.after, take(state, index + 1), state

    new, log_ratio = _propose(inside, move, plan)
    more, changed = outcome(element, index, element.before, new)
    log_ratio = jax.lax.while_loop(lambda p: p[0], weigh, (more, index + 1, changed.after, log_ratio))[-1]
    accepted = threshold < log_ratio
    written = write(state, index, choose(accepted, changed, element), element)
    start = more & accepted, index + 1, changed.after, take(written, index + 1), written
    return jax.lax.while_loop(lambda p: p[0], replay, start)[-1], log_ratio


def _propose(inside: InsideLoop, move: Move, plan: Plan) -> tuple[Trace, Any]:
    key, index, element, given, _ = plan
    old, carry = inside.element(element.sites, index), element.before
    if not callable(move):
        selection = latent_part(old, read_selection(move))
        new = inside.rerun(derive(key, "first"), old, carry, index, selection=selection)
        return new, weights.regenerate_weight(old, new, selection)
    if stray := given.keys() - set(old.addresses):
        raise unknown(min(stray), old.addresses)
    new = inside.rerun(derive(key, "first"), old, carry, index, given=given)
    restores = read_choices(move(key, new))
    terms = [
        weights.update_weight(old, new, given),
        unproposed(old, new, weights.discarded(old, new, given), restores),
        weights.impossible_if(either(overwritten(old, given), lost(old, new))),
    ]
    return new, total(terms, terms)

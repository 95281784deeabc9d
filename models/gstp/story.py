"""The generative story. A walk is a chain of legs, each a straight run and what is said of it."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist

from ppl import GenerativeFunction, Scan, call, factor, gen, sample
from ppl.models.gstp.agent import NO_HEADING, Agent, plan
from ppl.models.gstp.grid import Grid
from ppl.models.gstp.wording import DIRECTION_WORDS, SUBJECT, Word, count_words, evenly, verbs

if TYPE_CHECKING:
    from ppl.lm import LanguageModel


@gen
def choose_goal(agent: Agent) -> Any:
    return jnp.asarray(agent.starts)[sample("goal", dist.Categorical(agent.prior))]


@gen
def leg(state: Any, told: tuple[Any, Any], agent: Agent, voice: GenerativeFunction) -> tuple[Any, Any]:
    """With some chance the agent makes its next run, and the voice tells of it."""
    chance, words = told
    run = sample("run", dist.Categorical(jnp.append(chance * agent.run_probabilities[state], 1 - chance)))
    said = call("said", voice, state % (NO_HEADING + 1), run, words)
    after = jnp.append(agent.successors[state], state)[run]
    return after, (after, run, said)


@gen
def in_words(heading: Any, run: Any, context: tuple[str, int, "LanguageModel | None"]) -> str:
    """A verb, a count and a direction, each of which may be noise. Returns the text so far."""
    text, longest_run, lm = context
    direction, extra = divmod(int(run), longest_run)
    slots = {
        "verb": verbs(lm),
        "count": evenly(count_words(extra + 1)),
        "direction": evenly(DIRECTION_WORDS[direction]),
    }
    for slot, choices in slots.items():
        text += " " + sample(slot, Word(text, choices, lm))
    return text


@gen
def as_read(heading: Any, run: Any, likelihoods: Any) -> None:
    """Words that were heard, as their probability under each run, so that one compilation serves every text."""
    factor("words", jnp.log(likelihoods[heading, run]))


def legs_of(likelihoods: Any, heard: Any, omission_rate: Any, xp: Any = jnp) -> tuple[Any, Any]:
    """For each phrase, a run that may have been left out, and then the one that is told. Only `heard` phrases count."""
    spoken = xp.where((xp.arange(len(likelihoods)) < heard)[:, None, None], likelihoods, 1.0)
    tables = xp.stack([xp.ones_like(spoken), spoken], 1).reshape(-1, *spoken.shape[1:])
    chances = xp.tile(xp.array([omission_rate, 1.0]), len(likelihoods))
    return chances, xp.pad(tables, ((0, 0), (0, 0), (0, 1)), constant_values=1)


@gen
def described_walk(agent: Agent, likelihoods: Any, heard: Any, omission_rate: Any) -> Any:
    """Returns the state after each leg."""
    start = call("start", choose_goal, agent)
    return call("legs", Scan(leg), start, legs_of(likelihoods, heard, omission_rate), agent, as_read)[1][0]


class Utterance(NamedTuple):
    text: str
    goal: int  # counted from 0
    runs: list[tuple[int, int]]  # direction (north, east, south, west) and count


@gen
def speaker(grid: Grid, lm: "LanguageModel | None" = None) -> Utterance:
    """The same legs in words, for as long as the walk lasts. It runs eagerly."""
    agent, text, runs = jax.tree.map(jnp.asarray, plan(grid)), SUBJECT, list[tuple[int, int]]()
    start = state = call("start", choose_goal, agent)
    while not agent.run_probabilities[state, -1]:
        context = text + "," * bool(runs), grid.longest_run, lm
        state, (_, run, text) = call(f"leg{len(runs)}", leg, state, (1.0, context), agent, in_words)
        runs.append((int(run) // grid.longest_run, int(run) % grid.longest_run + 1))
    return Utterance(text + ".", agent.starts.tolist().index(start), runs)

"""The generative story, told twice: word by word to speak, and with the words summed out to listen."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import Mask, Scan, call, factor, gen, sample
from ppl.models.gstp.agent import NO_HEADING, Agent, plan
from ppl.models.gstp.grid import Grid
from ppl.models.gstp.wording import (
    DIRECTION_WORDS,
    NOISE_RATE,
    NOISE_TEMPERATURE,
    SUBJECT,
    VERBS,
    count_words,
)

if TYPE_CHECKING:
    from ppl.lm import LanguageModel


@gen
def choose_goal(agent: Agent) -> Any:
    return jnp.asarray(agent.starts)[sample("goal", dist.Categorical(agent.prior))]


@gen
def straight_run(agent: Agent, state: Any) -> tuple[Any, Any]:
    run = sample("run", dist.Categorical(agent.run_probabilities[state]))
    return agent.successors[state, run], run


@gen
def described_run(state: Any, phrase: Any, agent: Agent, omission_rate: Any) -> tuple[Any, Any]:
    """Perhaps a run that is left out, and then one that is put into words."""
    likelihood, heard = phrase
    omitted = sample("omitted", dist.Bernoulli(omission_rate))
    beyond, _ = call("unspoken", Mask(straight_run), omitted, agent, state)
    before = jnp.where(omitted, beyond, state)
    after, run = call("spoken", straight_run, agent, before)
    factor("words", jnp.where(heard, jnp.log(likelihood[before % (NO_HEADING + 1), run]), 0.0))
    return after, jnp.stack([before, after])


@gen
def described_walk(agent: Agent, likelihoods: Any, heard: Any, omission_rate: Any) -> Any:
    """A walk, weighed by the first `heard` phrases. It returns the states at which it turns."""
    start = call("start", choose_goal, agent)
    phrases = likelihoods, jnp.arange(len(likelihoods)) < heard
    return call("phrases", Scan(described_run), start, phrases, agent, omission_rate)[1]


class Utterance(NamedTuple):
    text: str
    goal: int  # counted from 0
    runs: list[tuple[int, int]]  # direction (north, east, south, west) and count


# Stands in for a language model's noise: to the listener, every word outside the vocabulary is alike.
_STRAY_WORDS = ("around", "quietly", "there", "paper", "over", "often", "again", "blue", "into", "later")


@gen
def word(so_far: str, choices: tuple[str, ...], chances: Any, lm: "LanguageModel | None") -> str:
    if not sample("noisy", dist.Bernoulli(NOISE_RATE)):
        return choices[sample("clean", dist.Categorical(chances))]
    if lm is None:
        return _STRAY_WORDS[sample("noise", dist.Categorical(_evenly(_STRAY_WORDS)))]
    # Only whole words can stand in a phrase, so the model's other tokens are ruled out.
    logits = jnp.where(_whole_words(lm), lm.token(so_far, temperature=NOISE_TEMPERATURE).logits, -jnp.inf)  # type: ignore[attr-defined]
    return lm.vocabulary[sample("noise", dist.Categorical(logits=logits))].strip()


@gen
def speaker(grid: Grid, lm: "LanguageModel | None" = None) -> Any:
    """Pick a goal, walk there, and describe each run by a verb, a count and a direction. It runs eagerly."""
    agent, (verbs, verb_chances) = jax.tree.map(jnp.asarray, plan(grid)), _verbs(lm)
    start = state = call("start", choose_goal, agent)
    text, runs = SUBJECT, list[tuple[int, int]]()
    while not agent.run_probabilities[state, -1]:
        state, run = call(f"run{len(runs)}", straight_run, agent, state)
        direction, extra = divmod(int(run), grid.longest_run)
        text += "," * bool(runs)
        slots = {"verb": verbs, "count": count_words(extra + 1), "direction": DIRECTION_WORDS[direction]}
        for slot, choices in slots.items():
            chances = verb_chances if slot == "verb" else _evenly(choices)
            text += " " + call(f"{slot}{len(runs)}", word, text, choices, chances, lm)
        runs.append((direction, extra + 1))
    return Utterance(text + ".", agent.starts.tolist().index(start), runs)


def _evenly(choices: tuple[str, ...]) -> np.ndarray:
    return np.full(len(choices), 1 / len(choices))


@lru_cache(maxsize=2)
def _whole_words(lm: "LanguageModel") -> np.ndarray:
    whole = [token[:1] == " " and token[1:].isalnum() for token in lm.vocabulary]
    size = len(lm.next_token(SUBJECT))  # the output layer may be padded past the vocabulary
    return np.array(whole + [False] * size)[:size]


@lru_cache(maxsize=2)
def _verbs(lm: "LanguageModel | None") -> tuple[tuple[str, ...], np.ndarray]:
    """With a model, the whole words among the 20 embeddings nearest to "moved", weighted by it."""
    if lm is None:
        return VERBS, _evenly(VERBS)
    near = [token for token in lm.neighbours(" moved", 20) if token[:1] == " " and token[1:].isalpha()]
    return tuple(token.strip() for token in near), np.exp(lm.score_answers(SUBJECT, near, NOISE_TEMPERATURE))

"""The Rational Speech Act model: a listener who reasons about a speaker who reasons about a listener.

Each agent is a model that enumerates the one before it. The whole tower compiles, and has a gradient.
"""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist

from ppl import condition, factor, gen, sample
from ppl.inference import enumerate_posterior

THINGS = ["blue square", "blue circle", "green square"]
WORDS = ["blue", "green", "square", "circle"]
TRUE_OF = jnp.array([[word in thing for thing in THINGS] for word in WORDS])


def chance(model, args, address, value):
    return enumerate_posterior(model, args).mean(lambda trace: trace[address] == value)


@gen
def literal_listener(word):
    condition("true", TRUE_OF[word, sample("thing", dist.Categorical(jnp.ones(len(THINGS))))])


@gen
def speaker(thing, rationality):
    word = sample("word", dist.Categorical(jnp.ones(len(WORDS))))
    true = TRUE_OF[word, thing]
    condition("true", true)
    factor(
        "clear", rationality * jnp.log(jnp.where(true, chance(literal_listener, (word,), "thing", thing), 1))
    )


@gen
def listener(rationality):
    thing = sample("thing", dist.Categorical(jnp.ones(len(THINGS))))
    sample("said", dist.Categorical(chance(speaker, (thing, rationality), "word", jnp.arange(len(WORDS)))))


def meaning(word, rationality):
    heard = enumerate_posterior(listener, (rationality,), {"said": word})
    return heard.mean(lambda trace: trace["thing"] == jnp.arange(len(THINGS)))


if __name__ == "__main__":
    blue = WORDS.index("blue")
    for thing, probability in zip(THINGS, jax.jit(meaning)(blue, 1.0), strict=True):
        print(f'"blue" means the {thing} with probability {probability:.3f}')
    slope = jax.jit(jax.grad(lambda rationality: meaning(blue, rationality)[0]))(1.0)
    print(f"The first rises by {slope:.3f} for each unit of the speaker's rationality")

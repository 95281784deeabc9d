"""Which formula made these numbers? A recursive grammar, with MH moves that regrow one subtree."""

import operator

import jax
import numpy as np
import numpyro.distributions as dist

from ppl import call, gen, observe, sample
from ppl.inference import accept, run_chains

OPERATORS = {"+": operator.add, "*": operator.mul}
KINDS = ["x", "number", *OPERATORS]


@gen
def expression(xs):
    """A formula's text, and its values at `xs`."""
    kind = KINDS[sample("kind", dist.Categorical(np.array([0.4, 0.25, 0.175, 0.175])))]
    if kind == "x":
        return "x", xs
    if kind == "number":
        number = int(sample("value", dist.DiscreteUniform(1, 3)))
        return str(number), np.full_like(xs, number)
    (left, first), (right, second) = call("left", expression, xs), call("right", expression, xs)
    return f"({left} {kind} {right})", OPERATORS[kind](first, second)


@gen
def data(xs, ys):
    text, values = call("root", expression, xs)
    observe("ys", dist.Normal(values, 1.0), ys)
    return text


def subtrees(trace):
    return [address.removesuffix("/kind") for address in trace.addresses if address.endswith("/kind")]


def regrow(key, trace):
    pick_key, grow_key, accept_key = jax.random.split(key, 3)
    choices = subtrees(trace)
    new, weight = data.regenerate(grow_key, trace, choices[jax.random.randint(pick_key, (), 0, len(choices))])
    # The way back must pick the same subtree, from a different number of them.
    return accept(accept_key, trace, new, weight + np.log(len(choices) / len(subtrees(new))))


if __name__ == "__main__":
    xs = np.arange(-2.0, 3.0)
    start = data.simulate(jax.random.key(0), (xs, xs * xs + 2))
    chains = run_chains(
        jax.random.key(1), regrow, start, 1500, record=lambda t: {"formula": t.retval}, mode="eager"
    )
    formulas, counts = np.unique(chains["formula"][0, 500:], return_counts=True)
    for index in np.argsort(-counts)[:3]:
        print(f"{counts[index] / counts.sum():.2f}  {formulas[index]}")

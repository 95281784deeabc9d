"""Training the listener on the speaker's samples: `python -m ppl.models.vgdl.language.training`."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import typer
from scipy.optimize import minimize
from scipy.special import expit

from ppl.files import write_atomically

from .claims import FACTS, Claim, claims_of, colors_of
from .curriculum import made_up_game
from .lessons import BATCH, Lesson, lessons_from
from .listener import VERSION, WEIGHTS, cues
from .network import UNKNOWN_ID, Weights, claim_logits, initial_weights, link_logits, states_of
from .speaker import intent, salience, utter
from .wording import Sentence
from .words import LINE, UNKNOWN, words_of

MOST_CLAIMS, RATE = 96, 0.015
NETWORKS = 3  # on unfamiliar wording they err differently, and the listener abstains where they disagree
MISTAKES = 0.1  # the share of claims that a person gets wrong


class Sample(NamedTuple):
    colors: list[str]
    truths: list[Claim]
    sentences: list[Sentence]


def draw_samples(count: int, seed: int) -> list[Sample]:
    rng = Random(seed)
    games = [made_up_game(rng) for _ in range(count)]
    truths = [claims_of(game) for game in games]
    weights = np.stack([np.pad(salience(claims), (0, MOST_CLAIMS - len(claims))) for claims in truths])
    keys = jax.random.split(jax.random.key(seed), count)
    intents = jax.jit(jax.vmap(lambda key, row: intent.simulate(key, (row,)).retval))(keys, weights)
    return [
        Sample(colors_of(game), claims, utter(claims, mentioned, wording, careful=rng.random() < 0.1))
        for game, claims, mentioned, wording in zip(games, truths, *map(np.asarray, intents), strict=True)
    ]


def _loss(weights: Weights, lesson: Lesson) -> Any:
    """A claim about a colour is heard if it is heard at any mention of it."""
    batch, naming, labels, stops, links = lesson
    states = states_of(weights, batch, jnp, jax.lax.scan)
    general, unary, binary = claim_logits(weights, batch, states, jnp)
    at_stops = link_logits(weights, states[jnp.arange(BATCH)[:, None], stops], jnp)
    away = jnp.where(naming, 0.0, -60.0)
    unary = (unary[:, None] + away[..., None]).max(2)
    binary = (binary[:, None] + away[..., None, None]).max(2)
    binary = (binary[:, :, None] + away[:, None, :, :, None]).max(3)
    pairs = zip((general, unary, binary), labels, strict=True)
    misheard = sum((jax.nn.softplus(logit) - label * logit).sum() for logit, label in pairs)
    return (misheard - (links * jax.nn.log_softmax(at_stops)).sum()) / BATCH


def _fit_networks(lessons: Iterator[Lesson], starts: list[Weights], steps: int) -> Iterator[Weights]:
    def rate(step: Any) -> Any:
        return RATE * jnp.minimum(jnp.minimum((step + 1) / 50, 1), 1.5 * (1.005 - step / steps))

    # Muon learns how denials combine in far fewer steps than Adam, which suits only the embedding and outputs.
    hidden = {name: name.endswith(("_input", "_state")) or name in ("mention", "stop") for name in starts[0]}
    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.multi_transform(
            {
                True: optax.contrib.muon(rate, weight_decay=0.03),
                False: optax.adam(lambda n: rate(n) / 2, b2=0.99),
            },
            hidden,
        ),
    )
    gradient_of = jax.jit(jax.value_and_grad(_loss))

    @jax.jit
    def improve(weights: Weights, state: Any, gradient: Weights) -> tuple[Any, Any]:
        updates, state = optimiser.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state

    for weights in starts:
        state, losses = optimiser.init(weights), []
        for step in range(steps):
            loss, gradient = gradient_of(weights, next(lessons))
            weights, state = improve(weights, state, gradient)
            losses.append(float(loss))
            if step % 500 == 499:
                print(f"step {step + 1}: loss {np.mean(losses[-500:]):.3f}", file=sys.stderr)
        yield jax.tree.map(np.asarray, weights)


def _fit_facts(samples: list[Sample], rng: Random) -> np.ndarray:
    """A logistic regression from what is said about a colour to what is true of it."""
    rows, labels = [], []
    for colors, truths, sentences in samples:
        said = {}
        for claim in sorted({claim for sentence in sentences for claim in sentence.claims}):
            if rng.random() < MISTAKES:
                claim = claim._replace(colors=tuple(rng.sample(colors, len(claim.colors))))
            said[claim] = 1.0
        words = set(re.findall(r"\w+", " ".join(sentence.text for sentence in sentences).upper()))
        rows.append(cues(said, colors[1:], words))
        labels += [[Claim(fact, (color,)) in truths for fact in FACTS] for color in colors[1:]]
    x, y = np.concatenate(rows), np.array(labels)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = x @ flat.reshape(-1, len(FACTS))
        loss = (np.logaddexp(0, logits) - y * logits).sum() + 2 * flat @ flat
        return loss, (x.T @ (expit(logits) - y)).ravel() + 4 * flat

    start = np.zeros(x.shape[1] * len(FACTS))
    return minimize(objective, start, jac=True, method="L-BFGS-B").x.reshape(-1, len(FACTS))


def train(out: Path = WEIGHTS, games: int = 30_000, steps: int = 5000, seed: int = 0) -> None:
    """Train the built-in listener on what the speaker says about made-up games."""
    rng, samples = Random(seed), draw_samples(games, seed)
    sentences = [sentence for sample in samples for sentence in sample.sentences]
    messages = [[(words_of(text), claims) for text, claims in sample.sentences] for sample in samples]
    counts = Counter(stem for message in messages for words, _ in message for stem in words.stems)
    stems = ["", UNKNOWN, LINE, *sorted(stem for stem, count in counts.items() if count > 2)]
    assert stems[UNKNOWN_ID] == UNKNOWN
    spellings = sorted({word for text, _ in sentences for word in re.findall(r"[a-z]+", text.lower())})
    print(f"{len(sentences):,} sentences, {len(stems):,} stems", file=sys.stderr)
    lessons = lessons_from(messages, {stem: n for n, stem in enumerate(stems)}, rng)
    starts = [initial_weights(len(stems), own) for own in np.random.default_rng(seed).spawn(NETWORKS)]
    weights = jax.tree.map(lambda *parts: np.stack(parts), *_fit_networks(lessons, starts, steps))
    weights["facts"] = _fit_facts(samples[:6000], rng)
    arrays: dict[str, Any] = {name: array.astype(np.float16) for name, array in weights.items()}
    file = io.BytesIO()
    np.savez_compressed(file, version=VERSION, stems=stems, spellings=spellings, **arrays)
    write_atomically(out, file.getvalue())


if __name__ == "__main__":
    typer.run(train)

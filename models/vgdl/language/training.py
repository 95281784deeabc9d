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
import typer
from jax.example_libraries.optimizers import adam
from scipy.optimize import minimize
from scipy.special import expit

from ppl.files import write_atomically

from .claims import BINARY, FACTS, GENERAL, UNARY, Claim, claims_of, colors_of
from .curriculum import made_up_game
from .listener import VERSION, WEIGHTS, cues
from .naming import name_of
from .network import UNKNOWN_ID, Batch, Logits, Weights, encode, forward, initial_weights
from .speaker import intent, salience, utter
from .wording import Sentence
from .words import MENTION, UNKNOWN, Words, words_of

MOST_CLAIMS, MENTIONS, LENGTHS, BATCH = 96, 7, (12, 22, 34, 52), 64
NETWORKS = 2  # on unfamiliar wording they err differently, so their mean makes fewer false claims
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
        Sample(colors_of(game), claims, utter(claims, mentioned, wording, careful=rng.random() < 0.12))
        for game, claims, mentioned, wording in zip(games, truths, *map(np.asarray, intents), strict=True)
    ]


def _roughen(words: Words, stems: list[str], rng: Random) -> Words:
    """Real messages have words that the speaker lacks, and lack words that it has."""
    rough, noise = [], rng.choice((0, 0.05, 0.1, 0.2))
    for stem in words.stems:
        if rng.random() < noise / 2:
            rough += [rng.choice((UNKNOWN, rng.choice(stems))) for _ in range(rng.choice((1, 1, 2, 3)))]
        if stem == MENTION or rng.random() >= noise * 0.7:
            rough.append(stem)
        elif rng.random() < 0.7:
            rough.append(UNKNOWN)
    return words._replace(stems=rough or [UNKNOWN])


def _with_list(words: Words, claims: frozenset[Claim], rng: Random) -> tuple[Words, frozenset[Claim]]:
    """The same sentence, with a list of colours in place of one. Small games seldom call for lists."""
    old = rng.choice(words.names)
    new = [old, *(f"{old}{n}" for n in range(rng.choice((1, 2, 2))))]
    joints = [","] * (len(new) - 2) + [rng.choice(("and", "and", "and", "or", ", and", ",", "/"))]
    listing = " ".join([MENTION, *(f"{joint} {MENTION}" for joint in joints)]).split()
    mentioned, stems = iter(words.names), []
    for stem in words.stems:
        stems += listing if stem == MENTION and next(mentioned) == old else [stem]
    names = [other for name in words.names for other in (new if name == old else [name])]
    more = {
        Claim(predicate, tuple(other if name_of(color) == old else color for color in colors))
        for predicate, colors in claims
        for other in new
    }
    return (Words(words.text, stems, names), frozenset(more)) if len(names) <= MENTIONS else (words, claims)


def _labels(examples: list[tuple[Words, frozenset[Claim]]]) -> tuple[np.ndarray, Logits]:
    """Which mentions name each colour of a sentence, and what is claimed of those colours."""
    count = len(examples)
    naming = np.zeros((count, MENTIONS, MENTIONS), bool)
    tables = [list(GENERAL), list(UNARY), list(BINARY)]
    labels = Logits(*(np.zeros((count, *[MENTIONS] * n, len(table)), bool) for n, table in enumerate(tables)))
    for row, (words, claims) in enumerate(examples):
        number = {name: n for n, name in enumerate(dict.fromkeys(words.names))}
        naming[row, [number[name] for name in words.names], range(len(words.names))] = True
        for predicate, colors in claims:
            index = [number.get(name_of(color)) for color in colors]
            if None not in index:
                labels[len(colors)][(row, *index, tables[len(colors)].index(predicate))] = True
    return naming, labels


def _batches(
    examples: list[tuple[Words, frozenset[Claim]]], ids: dict[str, int], rng: Random
) -> Iterator[tuple[Batch, np.ndarray, Logits]]:
    common = [stem for words, _ in examples[:5000] for stem in words.stems if stem != MENTION]
    common = [stem for stem in common if stem not in ("not", "never")]
    waiting: dict[int, list[tuple[Words, frozenset[Claim]]]] = {length: [] for length in LENGTHS}
    while True:
        words, claims = rng.choice(examples)
        if words.names and rng.random() < 0.25:
            words, claims = _with_list(words, claims, rng)
        words = _roughen(words, common, rng)
        if rng.random() < 0.02:  # as if in another language
            words, claims = (
                words._replace(stems=[s if s == MENTION else UNKNOWN for s in words.stems]),
                frozenset(),
            )
        if length := next((length for length in LENGTHS if len(words.stems) <= length), 0):
            waiting[length].append((words, claims))
            if len(waiting[length]) == BATCH:
                yield (
                    encode([words for words, _ in waiting[length]], ids, length, MENTIONS),
                    *_labels(waiting[length]),
                )
                waiting[length] = []


def _loss(weights: Weights, batch: Batch, naming: Any, labels: Logits) -> Any:
    """A claim about a colour is heard if it is heard at any mention of it."""
    general, unary, binary = forward(weights, batch, jnp, jax.lax.scan)
    away = jnp.where(naming, 0.0, -60.0)
    unary = (unary[:, None] + away[..., None]).max(2)
    binary = (binary[:, None] + away[..., None, None]).max(2)
    binary = (binary[:, :, None] + away[:, None, :, :, None]).max(3)
    pairs = zip((general, unary, binary), labels, strict=True)
    return sum((jax.nn.softplus(logit) - label * logit).sum() for logit, label in pairs) / BATCH


def _fit_network(batches: Iterator[Any], weights: Weights, steps: int) -> Weights:
    start, update, read = adam(lambda step: 0.008 * jnp.minimum((step + 1) / 50, 1.02 - step / steps))

    @jax.jit
    def improve(step: int, state: Any, data: Any) -> tuple[Any, jax.Array]:
        loss, gradient = jax.value_and_grad(_loss)(read(state), *data)
        norm = jnp.sqrt(sum((part**2).sum() for part in gradient.values()))
        return update(step, jax.tree.map(lambda part: part / jnp.maximum(norm, 1), gradient), state), loss

    state, losses = start(weights), []
    for step in range(steps):
        state, loss = improve(step, state, next(batches))
        losses.append(float(loss))
        if step % 500 == 499:
            print(f"step {step + 1}: loss {np.mean(losses[-500:]):.3f}", file=sys.stderr)
    return jax.tree.map(np.asarray, read(state))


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
    examples = [(words_of(text), claims) for text, claims in sentences]
    examples = [example for example in examples if len(example[0].names) <= MENTIONS]
    counts = Counter(stem for words, _ in examples for stem in words.stems)
    stems = ["", UNKNOWN, *sorted(stem for stem, count in counts.items() if count > 2)]
    assert stems[UNKNOWN_ID] == UNKNOWN
    spellings = sorted({word for text, _ in sentences for word in re.findall(r"[a-z]+", text.lower())})
    print(f"{len(examples):,} sentences, {len(stems):,} stems", file=sys.stderr)
    batches = _batches(examples, {stem: n for n, stem in enumerate(stems)}, rng)
    starts = [initial_weights(len(stems), own) for own in np.random.default_rng(seed).spawn(NETWORKS)]
    weights = jax.tree.map(lambda *parts: np.stack(parts), *(_fit_network(batches, w, steps) for w in starts))
    weights["facts"] = _fit_facts(samples[:6000], rng)
    arrays: dict[str, Any] = {name: array.astype(np.float16) for name, array in weights.items()}
    file = io.BytesIO()
    np.savez_compressed(file, version=VERSION, stems=stems, spellings=spellings, **arrays)
    write_atomically(out, file.getvalue())


if __name__ == "__main__":
    typer.run(train)

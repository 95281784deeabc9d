"""Training the listener on the speaker's samples: `python -m ppl.models.vgdl.language.training`."""

import io
import re
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import jax
import numpy as np
import typer
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit

from ppl.files import write_atomically

from ..claims import FACTS, Claim, claims_of, colors_of
from ..listening.listener import VERSION, WEIGHTS, BuiltInListener, cues
from ..listening.network import UNKNOWN_ID, Weights
from ..listening.words import LINE, UNKNOWN, words_of
from ..speaking.speaker import intent, salience, utter
from ..speaking.wording import Sentence
from .curriculum import made_up_game
from .lessons import Example, lessons_from

MOST_CLAIMS, RATE = 96, 0.01
NETWORKS = 2  # on unfamiliar wording they err differently, and the listener abstains where they disagree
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


def _corpus(games: int, seed: int) -> tuple[list[list[Example]], set[str]]:
    """Messages as the listener sees them, and how their words are spelt."""
    messages = [sample.sentences for sample in draw_samples(games, seed)]
    spellings = {
        word for message in messages for text, _ in message for word in re.findall(r"[a-z]+", text.lower())
    }
    return [[(words_of(text), claims) for text, claims in message] for message in messages], spellings


def _fit_network(
    messages: list[list[Example]], stems: list[str], steps: int, seed: int, halved: bool, resume: Path | None
) -> Weights:
    from .fitting import Network, fit

    network, ids = Network(len(stems), seed), {stem: n for n, stem in enumerate(stems)}
    if resume:
        earlier = BuiltInListener(resume)
        rows = {ids[stem]: row for stem, row in earlier.ids.items() if stem in ids}
        network.resume(earlier.networks[seed % NETWORKS], rows)
    return fit(network, lessons_from(messages, ids, Random(seed)), steps, RATE / (3 if resume else 1), halved)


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


def train(
    out: Path = WEIGHTS,
    games: int = 80_000,
    steps: int = 16_000,
    seed: int = 0,
    workers: int = NETWORKS,
    bfloat16: bool = False,
    resume: Path | None = None,
) -> None:
    """Train the built-in listener on what the speaker says about made-up games. It needs the `lm` extra."""
    with Parallel(workers) as parallel:
        # Each network has samples of its own, so that they differ in more than their starting weights.
        seeds = range(seed * NETWORKS, (seed + 1) * NETWORKS)
        corpora, spellings = zip(*parallel(delayed(_corpus)(games, own) for own in seeds), strict=True)
        counts = Counter(
            stem for corpus in corpora for text in corpus for words, _ in text for stem in words.stems
        )
        stems = [UNKNOWN, LINE, *sorted(stem for stem, count in counts.items() if count > 4)]
        assert stems[UNKNOWN_ID] == UNKNOWN
        networks = parallel(
            delayed(_fit_network)(corpus, stems, steps, own, bfloat16, resume)
            for corpus, own in zip(corpora, seeds, strict=True)
        )
    weights = {name: np.stack([network[name] for network in networks]) for name in networks[0]}
    weights["facts"] = _fit_facts(draw_samples(min(games, 6000), seed), Random(seed))
    arrays: dict[str, Any] = {name: array.astype(np.float16) for name, array in weights.items()}
    file = io.BytesIO()
    np.savez_compressed(
        file, version=VERSION, stems=stems, spellings=sorted(set().union(*spellings)), **arrays
    )
    write_atomically(out, file.getvalue())


if __name__ == "__main__":
    typer.run(train)

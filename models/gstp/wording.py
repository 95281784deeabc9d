"""The paper's sentences: their words, their noise, and what each three-word phrase says about a run."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from numpyro.distributions import Distribution
from scipy.special import softmax

from ppl.models.gstp.agent import NO_HEADING
from ppl.models.spelling import NUMBER_WORDS

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

SUBJECT = "The agent"
NOISE_RATE = 0.2
NOISE_TEMPERATURE = 0.4
UNIFORM_NOISE = 1 / 50_257  # the size of GPT-2's vocabulary
VERBS = ("went", "moved", "walked", "drove", "seemed", "ran", "jumped", "did")
# These stand in for a language model's noise: to the listener, every word outside the vocabulary is alike.
_STRAY_WORDS = ("around", "quietly", "there", "paper", "over", "often", "again", "blue", "into", "later")
DIRECTION_WORDS = (("north", "up"), ("east", "right"), ("south", "down"), ("west", "left"))


class Phrase(NamedTuple):
    """One run's likelihood is `direction[last direction, direction] * length[count - 1]`."""

    text: str
    direction: np.ndarray
    length: np.ndarray


class Reading(NamedTuple):
    phrases: list[Phrase]
    arrived: bool  # the text says that the walk is over
    omission_rate: float  # of a run that the speaker leaves out, before each phrase and at the end


def count_words(count: int) -> tuple[str, ...]:
    return (str(count), *(word for word, number in NUMBER_WORDS.items() if number == count))


def split_triples(text: str) -> tuple[list[list[str]], bool] | None:
    """The phrases of a sentence in the paper's form and whether it says "and was done", or else None."""
    sentence = re.fullmatch(r"the agent (.+?)(,? and was done)?[.,]?", " ".join(text.split()), re.IGNORECASE)
    triples = [phrase.split() for phrase in sentence[1].split(",")] if sentence else []
    return (triples, bool(sentence[2])) if sentence and {len(words) for words in triples} == {3} else None


class Word(Distribution):
    """One of the `choices`, or else noise: what the language model would say after `so_far`, or any word alike."""

    def __init__(self, so_far: str, choices: Mapping[str, float], lm: "LanguageModel | None") -> None:
        super().__init__(validate_args=False)
        self.so_far, self.choices, self.lm = so_far, choices, lm

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        word, lm = str(value), self.lm
        noise = lm.score(self.so_far, f" {word}", NOISE_TEMPERATURE) if lm else np.log(UNIFORM_NOISE)
        clean = np.log((1 - NOISE_RATE) * chance) if (chance := self.choices.get(word.lower())) else -np.inf
        return np.logaddexp(clean, np.log(NOISE_RATE) + noise)

    def sample(self, key: Any, sample_shape: Any = ()) -> Any:
        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        words, odds = list(self.choices), np.array(list(self.choices.values()))
        if rng.random() < NOISE_RATE:
            words, odds = list(_STRAY_WORDS), np.ones(len(_STRAY_WORDS))
            if self.lm:  # only whole words can stand in a phrase
                ids, words = _whole_words(self.lm)
                odds = softmax(self.lm.next_token(self.so_far, NOISE_TEMPERATURE)[ids])
        return words[rng.choice(len(words), p=odds / odds.sum())]


def evenly(words: Sequence[str]) -> dict[str, float]:
    return dict.fromkeys(words, 1 / len(words))


@lru_cache(maxsize=2)
def _whole_words(lm: "LanguageModel") -> tuple[list[int], list[str]]:
    ids = [number for number, token in enumerate(lm.vocabulary) if token[:1] == " " and token[1:].isalnum()]
    return ids, [lm.vocabulary[number][1:] for number in ids]


@lru_cache(maxsize=2)
def verbs(lm: "LanguageModel | None") -> dict[str, float]:
    """With a model in this process, the whole words among the 20 embeddings nearest to "moved", weighted by it."""
    if lm is None or lm.server:
        return evenly(VERBS)
    near = [token for token in lm.neighbours(" moved", 20) if token[:1] == " " and token[1:].isalpha()]
    odds = np.exp(lm.score_answers(SUBJECT, near, NOISE_TEMPERATURE))
    return dict(zip((token.strip() for token in near), odds.tolist(), strict=True))


def read_triples(triples: list[list[str]], longest_run: int, lm: "LanguageModel | None") -> list[Phrase]:
    """Each word's probability under each meaning, up to a factor. The verb's is the same under all."""

    def likelihood(so_far: str, word: str, meanings: Sequence[Sequence[str]]) -> np.ndarray:
        logs = np.array([Word(so_far, evenly(words), lm).log_prob(word) for words in meanings])
        return np.exp(logs - logs.max())

    phrases, so_far = [], SUBJECT
    for verb, count, direction in triples:
        length = likelihood(f"{so_far} {verb}", count, [count_words(n + 1) for n in range(longest_run)])
        way = likelihood(f"{so_far} {verb} {count}", direction, DIRECTION_WORDS)
        phrases.append(Phrase(f"{verb} {count} {direction}", np.tile(way, (NO_HEADING + 1, 1)), length))
        so_far += f" {verb} {count} {direction},"
    return phrases

"""The paper's sentences: their words, their noise, and what each three-word phrase says about a run."""

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ppl.models.gstp.agent import NO_HEADING
from ppl.models.spelling import NUMBER_WORDS

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

SUBJECT = "The agent"
NOISE_RATE = 0.2
NOISE_TEMPERATURE = 0.4
UNIFORM_NOISE = 1 / 50_257  # the size of GPT-2's vocabulary
VERBS = ("went", "moved", "walked", "drove", "seemed", "ran", "jumped", "did")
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


def read_triples(triples: list[list[str]], longest_run: int, lm: "LanguageModel | None") -> list[Phrase]:
    """Each word is the right one or noise. The verb says nothing about the run, so its factor cancels."""
    contexts, words, so_far = [], [], SUBJECT
    for verb, count, direction in triples:
        contexts += [f"{so_far} {verb}", f"{so_far} {verb} {count}"]
        words += [f" {count}", f" {direction}"]
        so_far += f" {verb} {count} {direction},"
    log_noise = lm.score(contexts, words, NOISE_TEMPERATURE) if lm else np.log([UNIFORM_NOISE] * len(words))
    counts = [count_words(count) for count in range(1, longest_run + 1)]
    return [
        Phrase(
            " ".join(triple),
            np.tile(_likelihood(triple[2], list(DIRECTION_WORDS), noise[1]), (NO_HEADING + 1, 1)),
            _likelihood(triple[1], counts, noise[0]),
        )
        for triple, noise in zip(triples, log_noise.reshape(-1, 2), strict=True)
    ]


def _likelihood(word: str, meanings: list[tuple[str, ...]], log_noise: float) -> np.ndarray:
    """P(word | each meaning), up to a factor, as the noise term alone can underflow."""
    clean = np.array([(word.lower() in words) / len(words) for words in meanings])
    return (
        (1 - NOISE_RATE) * clean + NOISE_RATE * np.exp(log_noise) if clean.any() else np.ones(len(meanings))
    )

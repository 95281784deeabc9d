"""The paper's listener: a language model answers questions about a message, and scores it as its speaker."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ppl.lm import LanguageModel

from ...syntax.game import Game
from ..claims import FACTS, Claim
from ..prompts import OF_A_COLOR, OF_A_PAIR, OF_THE_GAME, Question, prompt_for_message
from .grounding import ground
from .listener import built_in_listener
from .naming import name_of
from .reading import Reading, check_length, strongest
from .words import EVERY_MOVER, MOVING, OTHERS, STILL, Words, words_of

_GROUP_NAMES = {MOVING: "moving", STILL: "stationary", OTHERS: "other", EVERY_MOVER: "moving"}


def _unsaid(names: Sequence[str]) -> str:
    """Advice that names the same colours and says nothing of them."""
    return f"There are {' and '.join(names)} squares." if names else "Good luck with the game."


BIAS = 0.5  # the power of a model's own liking for an ending that is divided out first
FAINT = 0.01  # endings that the text does not raise keep their order, far below any claim


class LanguageModelListener:
    def __init__(self, model: LanguageModel) -> None:
        self.model = model

    def read(self, message: str, colors: Sequence[str], moving: Collection[str] | None = None) -> Reading:
        """Asks about each colour that is named, and each pair that are named in turn in one sentence."""
        check_length(message)
        own = [name_of(color) for color in colors]
        sentences = [words_of(text, own) for text in built_in_listener().passages(message, colors)]
        heard = self._hear(sentences, own[0])
        reading, claims, _ = ground(sentences, heard, colors, moving)
        facts = {color: {fact: claims.get(Claim(fact, (color,)), 0.0) for fact in FACTS} for color in colors}
        return replace(reading, facts=facts)

    def _hear(self, sentences: Sequence[Words], player: str) -> list[dict[Claim, float]]:
        cases: list[list[tuple[int, tuple[str, ...]]]] = [[], [], []]
        for number, sentence in enumerate(sentences):
            others = [name for name in dict.fromkeys(sentence.names) if name != player]
            cases[0].append((number, ()))
            cases[1] += [(number, (name,)) for name in others]
            cases[2] += [(number, pair) for a, b in itertools.pairwise(others) for pair in ((a, b), (b, a))]
        heard: list[dict[Claim, float]] = [{} for _ in sentences]
        for questions, own in zip((OF_THE_GAME, OF_A_COLOR, OF_A_PAIR), cases, strict=True):
            for question in questions if own else ():
                rows = self._ask(question, [(sentences[number].text, names) for number, names in own])
                for (number, names), row in zip(own, rows.tolist(), strict=True):
                    said = {
                        Claim(name, names): p for name, p in zip(question.endings, row, strict=True) if name
                    }
                    heard[number] = strongest([heard[number], said])
        return heard

    def _ask(self, question: Question, cases: list[tuple[str, tuple[str, ...]]]) -> np.ndarray:
        """A confidence is how far the text raises an ending above its chance after a bare mention."""
        wordings = [[_GROUP_NAMES.get(name, name) for name in names] for _, names in cases]
        endings = [
            [f" {ending.format(*names)}" for ending in question.endings.values()] for names in wordings
        ]
        prompts = [[[question.prompt(text, names)] for (text, _), names in zip(cases, wordings, strict=True)]]
        prompts.append([[question.prompt(_unsaid(names), names)] for names in wordings])
        told, untold = self.model.score(prompts, endings)  # type: ignore[arg-type]
        odds, usual = (softmax(scores - BIAS * untold, axis=1) for scores in (told, untold))
        return np.maximum((odds - usual) / np.maximum(1 - usual, 1e-6), FAINT * odds)

    def log_likelihood(self, message: str, games: Sequence[Game]) -> np.ndarray:
        """log P(message | theory) for each game."""
        check_length(message)
        return self.model.score(
            [prompt_for_message(message, game) for game in games], " ".join(message.split())
        )

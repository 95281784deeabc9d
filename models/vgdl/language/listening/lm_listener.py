"""The paper's listener: a language model answers questions about a message, and scores it as its speaker."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl.lm import LanguageModel

from ...syntax.game import Game
from ..claims import FACTS, Claim, claims_of
from ..prompts import letters, question_prompt, speaker_prompt
from .grounding import ground
from .listener import built_in_listener
from .naming import name_of
from .reading import Reading, check_length, strongest
from .words import EVERY_MOVER, MOVING, OTHERS, STILL, Words, words_of

SILENT = "the advice does not say"
_GROUP_NAMES = {MOVING: "moving", STILL: "stationary", OTHERS: "other", EVERY_MOVER: "moving"}


class Question(NamedTuple):
    text: str
    options: dict[str, str]  # the answer that asserts each predicate


_OF_THE_GAME = [Question("how does the player win?", {"survive": "by staying alive until time runs out"})]
_OF_A_COLOR = [
    Question(
        "what should the player know about the {0} squares?",
        {
            "kills": "they are dangerous and must be avoided",
            "collect": "the player can collect or reach them",
            "push": "the player can push them",
            "shot": "the player can shoot them",
            "teleport": "they teleport the player",
            "safe": "they are harmless",
        },
    ),
    Question(
        "what part do the {0} squares play in winning?",
        {
            "win": "the goal is to reach, collect or destroy them",
            "protect": "the goal is to protect them",
        },
    ),
]
_OF_A_PAIR = [
    Question(
        "what do the {0} squares have to do with the {1} squares?",
        {
            "push_into": "the player should push {0} into {1}",
            "destroys": "{0} destroys {1}",
            "becomes": "{0} turns into {1}",
            "shields": "picking up {0} lets the player pass through {1}",
            "spawns": "{0} produces {1}",
            "leads": "{0} teleports the player to {1}",
        },
    )
]


class LanguageModelListener:
    def __init__(self, model: LanguageModel) -> None:
        self.model = model

    def read(self, message: str, colors: Sequence[str], moving: Collection[str] | None = None) -> Reading:
        """Asks about each colour that is named, and each pair that are named in turn in one sentence."""
        check_length(message)
        own = [name_of(color) for color in colors]
        sentences = [words_of(text, own) for text in built_in_listener().passages(message, colors)]
        heard = [self._hear(sentence, own[0]) for sentence in sentences]
        reading, claims, _ = ground(sentences, heard, colors, moving)
        facts = {color: {fact: claims.get(Claim(fact, (color,)), 0.0) for fact in FACTS} for color in colors}
        return replace(reading, facts=facts)

    def _hear(self, sentence: Words, player: str) -> dict[Claim, float]:
        names = [name for name in dict.fromkeys(sentence.names) if name != player]
        pairs = [pair for a, b in itertools.pairwise(names) for pair in ((a, b), (b, a))]
        subjects: list[list[tuple[str, ...]]] = [[()], [(name,) for name in names], list(pairs)]
        return strongest(
            self._ask(sentence.text, question, group)
            for questions, group in zip((_OF_THE_GAME, _OF_A_COLOR, _OF_A_PAIR), subjects, strict=True)
            for question in questions
            if group
        )

    def _ask(self, text: str, question: Question, subjects: list[tuple[str, ...]]) -> dict[Claim, float]:
        """A confidence is how far the text raises an answer above its chance with no advice at all."""
        options = [*question.options.values(), SILENT]
        wordings = [[_GROUP_NAMES.get(name, name) for name in names] for names in subjects]
        prompts = [
            question_prompt(
                advice, question.text.format(*names), [option.format(*names) for option in options]
            )
            for advice in (text, "")
            for names in wordings
        ]
        told, untold = np.split(np.exp(self.model.score_answers(prompts, letters(options))), 2)
        gains = np.maximum(told - untold, 0) / np.maximum(1 - untold, 1e-6)
        return {
            Claim(predicate, names): gain
            for names, row in zip(subjects, gains.tolist(), strict=True)
            for predicate, gain in zip(question.options, row[:-1], strict=True)
        }

    def log_likelihood(self, message: str, games: Sequence[Game]) -> np.ndarray:
        """log P(message | theory) for each game. Theories of which the same claims hold are scored once."""
        check_length(message)
        prompts = [speaker_prompt([c for c in claims_of(game) if c.predicate != "safe"]) for game in games]
        return self.model.score(prompts, " ".join(message.split()))

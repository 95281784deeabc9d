"""The paper's listener: a language model answers questions about a message, and scores it as its speaker."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ppl.lm import LanguageModel

from ..syntax.game import Game
from .claims import FACTS, Claim, claims_of
from .naming import meanings, name_of
from .prompts import letters, question_prompt, speaker_prompt
from .reading import HEARD, Reading, Understood, check_length, strongest
from .words import GROUPS, sentences_in, words_of

SILENT = "the advice does not say"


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
        """Asks about the game, each colour that is named, and each pair named side by side in a sentence."""
        check_length(message)
        sentences = [words_of(text, [name_of(color) for color in colors]) for text in sentences_in(message)]
        names = dict.fromkeys(name for sentence in sentences for name in sentence.names if name not in GROUPS)
        meant = {name: meanings(name, colors, names) for name in names}
        heard = []
        for sentence in sentences:
            named = [
                name for name in dict.fromkeys(sentence.names) if meant.get(name, {}).keys() - {colors[0]}
            ]
            pairs = [pair for a, b in itertools.pairwise(named) for pair in ((a, b), (b, a))]
            asked = [(question, (name,)) for question in _OF_A_COLOR for name in named]
            asked += [(question, pair) for question in _OF_A_PAIR for pair in pairs]
            answers = self._ask(message, asked) | self._ask(sentence.text, [(q, ()) for q in _OF_THE_GAME])
            heard.append(
                strongest(
                    {
                        Claim(predicate, about): confidence
                        * float(np.prod([meant[n][c] for n, c in zip(subjects, about, strict=True)]))
                    }
                    for (predicate, subjects), confidence in answers.items()
                    for about in itertools.product(*(meant[name] for name in subjects))
                    if len(set(about)) == len(about)
                )
            )
        everything = strongest(heard)
        return Reading(
            tuple(
                Understood(sentence.text, {claim: p for claim, p in claims.items() if p >= HEARD})
                for sentence, claims in zip(sentences, heard, strict=True)
            ),
            {color: {fact: everything.get(Claim(fact, (color,)), 0.0) for fact in FACTS} for color in colors},
            tuple(name for name in names if not meant[name]),
        )

    def _ask(self, message: str, asked: Sequence[tuple[Question, tuple[str, ...]]]) -> dict[Claim, float]:
        answers = {}
        for question, group in itertools.groupby(asked, lambda entry: entry[0]):
            subjects = [names for _, names in group]
            options = [*question.options.values(), SILENT]
            prompts = [
                question_prompt(message, question.text.format(*names), [o.format(*names) for o in options])
                for names in subjects
            ]
            table = np.exp(self.model.score_answers(prompts, letters(options)))
            for names, row in zip(subjects, table.tolist(), strict=True):
                answers |= {
                    Claim(predicate, names): p for predicate, p in zip(question.options, row, strict=False)
                }
        return answers

    def log_likelihood(self, message: str, games: Sequence[Game]) -> np.ndarray:
        """log P(message | theory) for each game. Theories of which the same claims hold are scored once."""
        check_length(message)
        prompts = [speaker_prompt([c for c in claims_of(game) if c.predicate != "safe"]) for game in games]
        return self.model.score(prompts, " ".join(message.split()))

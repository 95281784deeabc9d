"""The prompts for a language model as speaker and as listener. Each shows a few examples, as earlier turns."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ppl.lm import Chat

from ..syntax.game import Game
from .claims import Claim, claims_of, colors_of, in_order
from .listening.naming import meanings, name_of
from .listening.words import GROUPS, words_of

_SETTING = "In a video game, everything is a coloured square."
_ADVISING = (
    f"{_SETTING} You are given its rules. Write advice for the next player, and add nothing to the rules."
)
_ADVICE = {
    "Touching teal can kill you. Violet must be gone to win. Violet vanishes at your touch.": (
        "Stay away from the teal ones, they kill you. Collect all the violet squares to win."
    ),
    "You can shoot. Touching violet can kill you. Teal is safe to touch. Your shot removes or changes violet.": (
        "Press space to shoot the violet blocks, and don't let them touch you. Teal won't hurt you."
    ),
    "Beige is safe to touch. Touching teal can kill you. Beige must be gone to win. You can push violet.": (
        "Get to the beige square. You can push the violet ones out of the way, but avoid teal."
    ),
}


def speaker_prompt(claims: Sequence[Claim]) -> Chat:
    """The rules are in a fixed order, since order moves a small model's score as much as content does."""
    rules = " ".join(f"{str(claim).capitalize()}." for claim in in_order(claims))
    return Chat(rules or "Nothing is known.", _ADVISING, examples=list(_ADVICE.items()))


def prompt_for_message(message: str, game: Game) -> Chat:
    """Only rules about colours that the message names are listed, so theories that differ elsewhere score alike."""
    colors = colors_of(game)
    names = words_of(message, [name_of(color) for color in colors]).names
    named = (
        {*colors}
        if set(names) & set(GROUPS)
        else {c for name in names for c in meanings(name, colors, names)}
    )
    return speaker_prompt([claim for claim in claims_of(game) if named.issuperset(claim.colors)])


class Question(NamedTuple):
    """It is answered in one word."""

    text: str
    answers: dict[str, str]  # the word that asserts each predicate
    examples: Sequence[tuple[str, tuple[str, ...], str]]  # advice, the colours asked about, and the answer

    def prompt(self, advice: str, names: Sequence[str]) -> Chat:
        """The advice is one quoted line, so that nothing in it can pass for a part of the prompt."""

        def asked(advice: str, names: Sequence[str]) -> str:
            return f"Advice: {json.dumps(' '.join(advice.split()), ensure_ascii=False)}\n{self.text.format(*names)}"

        task = f"{_SETTING} Answer with one word: {', '.join(self.answers.values())} or {SILENT}."
        return Chat(
            asked(advice, names),
            task,
            examples=[(asked(text, own), word) for text, own, word in self.examples],
        )


SILENT = "Nothing"
_TEAL, _VIOLET, _BOTH = ("teal",), ("violet",), ("teal", "violet")
OF_THE_GAME = [
    Question(
        "What does it say about how to win?",
        {"survive": "Survive", "": "Other"},
        [
            ("Reach the teal square to win.", (), "Other"),
            ("Just stay alive until the time runs out.", (), "Survive"),
            ("Violet kills you.", (), SILENT),
            ("Destroy all the violet ones.", (), "Other"),
            ("Last long enough and you pass the level.", (), "Survive"),
            ("You move with the arrow keys.", (), SILENT),
        ],
    )
]
OF_A_COLOR = [
    Question(
        "What does it tell you to do about {0}?",
        {
            "kills": "Avoid",
            "collect": "Collect",
            "push": "Push",
            "shot": "Shoot",
            "teleport": "Teleport",
            "safe": "Ignore",
        },
        [
            ("Pick up the teal squares, but violet will kill you.", _TEAL, "Collect"),
            ("Pick up the teal squares, but violet will kill you.", _VIOLET, "Avoid"),
            ("Shove the violet blocks onto teal.", _VIOLET, "Push"),
            ("Shove the violet blocks onto teal.", _TEAL, SILENT),
            ("Fire at the teal ones with the space bar.", _TEAL, "Shoot"),
            ("Violet squares are portals that send you elsewhere.", _VIOLET, "Teleport"),
            ("Don't touch teal, and get to the violet one.", _TEAL, "Avoid"),
            ("Don't touch teal, and get to the violet one.", _VIOLET, "Collect"),
            ("The teal ones are harmless.", _TEAL, "Ignore"),
        ],
    ),
    Question(
        "What part does {0} have in winning?",
        {"win": "Goal", "protect": "Protect"},
        [
            ("To win, get all the teal squares and dodge the violet ones.", _TEAL, "Goal"),
            ("To win, get all the teal squares and dodge the violet ones.", _VIOLET, SILENT),
            ("Keep the violet squares alive, or you lose.", _VIOLET, "Protect"),
            ("Teal kills you.", _TEAL, SILENT),
            ("The level ends once you have destroyed every violet block.", _VIOLET, "Goal"),
            ("You can push teal around.", _TEAL, SILENT),
        ],
    ),
]
OF_A_PAIR = [
    Question(
        "What does {0} do to {1}?",
        {
            "push_into": "Pushed",
            "destroys": "Destroys",
            "becomes": "Becomes",
            "shields": "Shields",
            "spawns": "Makes",
            "leads": "Leads",
        },
        [
            ("Avoid teal and violet.", _BOTH, SILENT),
            ("Move the teal blocks into the violet ones.", _BOTH, "Pushed"),
            ("Teal eats the violet squares.", _BOTH, "Destroys"),
            ("Teal eats the violet squares.", _BOTH[::-1], SILENT),
            ("When you shoot violet, it turns teal.", _BOTH[::-1], "Becomes"),
            ("Grab a teal first, and then you can pass through violet.", _BOTH, "Shields"),
            ("Violet ones keep coming out of the teal square.", _BOTH, "Makes"),
            ("Step on violet and you come out at teal.", _BOTH[::-1], "Leads"),
            ("Collect teal, and stay away from violet.", _BOTH, SILENT),
        ],
    )
]

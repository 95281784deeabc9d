"""The prompts for a language model as speaker and as listener. Each shows a few examples."""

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
    """A sentence to be finished. Small models do that far better than they pick among lettered options."""

    opening: str
    endings: dict[str, str]  # the one that asserts each predicate, and lastly one that asserts nothing
    examples: Sequence[tuple[str, tuple[str, ...], str]]  # advice, the colours asked about, and the predicate

    def prompt(self, advice: str, names: Sequence[str]) -> str:
        """The advice is one quoted line, so that nothing in it can pass for a part of the prompt."""

        def asked(advice: str, names: Sequence[str]) -> str:
            return f"Advice: {json.dumps(' '.join(advice.split()), ensure_ascii=False)}\n{self.opening.format(*names)}"

        shown = (
            f"{asked(text, own)} {self.endings[said].format(*own)}." for text, own, said in self.examples
        )
        return "\n\n".join(["Notes on advice about a video game.", *shown, asked(advice, names)])


_TEAL, _VIOLET, _BOTH = ("teal",), ("violet",), ("teal", "violet")
OF_THE_GAME = [
    Question(
        "So you win by",
        {"survive": "surviving", "": "other means"},
        [
            ("Reach the teal square to win.", (), ""),
            ("Just stay alive until the time runs out.", (), "survive"),
            ("Violet kills you.", (), ""),
            ("Destroy all the violet ones.", (), ""),
            ("Last long enough and you pass the level.", (), "survive"),
            ("Don't get hit by teal.", (), ""),
        ],
    )
]
OF_A_COLOR = [
    Question(
        "So the {0} squares are",
        {
            "kills": "dangerous",
            "collect": "prizes",
            "push": "movable",
            "shot": "targets",
            "teleport": "portals",
        }
        | {"safe": "harmless", "": "unclear"},
        [
            ("Pick up the teal squares, but violet will kill you.", _TEAL, "collect"),
            ("Pick up the teal squares, but violet will kill you.", _VIOLET, "kills"),
            ("Walk into the violet ones and gobble them up.", _VIOLET, "collect"),
            ("Shove the violet blocks onto teal.", _VIOLET, "push"),
            ("Shove the violet blocks onto teal.", _TEAL, ""),
            ("Teal can't hurt you.", _TEAL, "safe"),
            ("Fire at the teal ones with the space bar.", _TEAL, "shot"),
            ("You die if violet or teal hits you.", _TEAL, "kills"),
            ("Violet squares are portals that send you elsewhere.", _VIOLET, "teleport"),
            ("The teal squares move around.", _TEAL, ""),
            ("Don't touch teal, and get to the violet one.", _TEAL, "kills"),
            ("Don't touch teal, and get to the violet one.", _VIOLET, "collect"),
            ("The teal ones are harmless.", _TEAL, "safe"),
            ("You have to take every teal.", _TEAL, "collect"),
        ],
    ),
    Question(
        "So the {0} squares are your",
        {"win": "goal", "protect": "allies", "kills": "enemies", "": "surroundings"},
        [
            ("To win, get all the teal squares and dodge the violet ones.", _TEAL, "win"),
            ("To win, get all the teal squares and dodge the violet ones.", _VIOLET, "kills"),
            ("Keep the violet squares alive, or you lose.", _VIOLET, "protect"),
            ("Teal kills you.", _TEAL, "kills"),
            ("The level ends once you have destroyed every violet block.", _VIOLET, "win"),
            ("You can push teal around.", _TEAL, ""),
            ("Make your way to the teal one.", _TEAL, "win"),
            ("Stay away from violet.", _VIOLET, "kills"),
        ],
    ),
]
OF_A_PAIR = [
    Question(
        "So {0}",
        {
            "push_into": "goes into {1}",
            "destroys": "destroys {1}",
            "becomes": "becomes {1}",
            "shields": "blocks {1}",
        }
        | {"spawns": "produces {1}", "leads": "leads to {1}", "": "does nothing to {1}"},
        [
            ("Avoid teal and violet.", _BOTH, ""),
            ("Move the teal blocks into the violet ones.", _BOTH, "push_into"),
            ("Teal eats the violet squares.", _BOTH, "destroys"),
            ("Teal eats the violet squares.", _BOTH[::-1], ""),
            ("When you shoot violet, it turns teal.", _BOTH[::-1], "becomes"),
            ("Grab a teal first, and then you can pass through violet.", _BOTH, "shields"),
            ("Violet ones keep coming out of the teal square.", _BOTH, "spawns"),
            ("Step on violet and you come out at teal.", _BOTH[::-1], "leads"),
            ("Collect teal, and stay away from violet.", _BOTH, ""),
        ],
    )
]

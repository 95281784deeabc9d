"""The paper's uses of a language model: few-shot translation, and baselines that ask for a rating."""

from collections.abc import Sequence

import numpy as np

from ppl.errors import InputError
from ppl.lm import Chat, LanguageModel
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.notation import next_symbols, parse_program
from ppl.models.blockworld.translation import check_length

_MAX_SYMBOLS = 80
# Symbols are spaced out, as they will be when the model picks them one by one.
_EXAMPLES = {
    "Five red towers stand there.": "#[ red stack ] = 5",
    "There are yellow cubes on the right, and no red ones.": "#[ right yellow block ] > 0 ; #[ red "
    "block ] = 0",
    "Most towers are short.": "#[ short stack ] > #[ stack ] / 2",
    "I see three short yellow piles and one red pile.": "#[ short yellow stack ] = 3 ; #[ red stack ] = 1",
    "Every block in the middle is yellow.": "#[ middle yellow block ] = #[ middle block ]",
    "There are fewer red blocks than yellow blocks.": "#[ red block ] < #[ yellow block ]",
    "One red tower is on the right edge, with yellow blocks near it.": (
        "#[ right edge red stack ] = 1 ; #[ near ( right edge red stack ) yellow block ] > 0"
    ),
    "There are several tall towers.": "#[ tall stack ] >= 3 ; #[ tall stack ] <= 5",
    "There are many red cubes and at most two yellow cubes.": "#[ red block ] >= 6 ; #[ yellow block ] <= 2",
    "At least four stacks are on the left, and two are in "
    "the center.": "#[ left stack ] >= 4 ; #[ center stack ] = 2",
}


def _one_line(text: str) -> str:
    check_length(text)
    return " ".join(text.split())


def translate_with(lm: LanguageModel, text: str) -> Program:
    """Greedy few-shot translation. The model picks only among symbols that keep the program valid."""
    shots = "".join(f"Scene: {scene}\nProgram: {program} .\n\n" for scene, program in _EXAMPLES.items())
    task = (
        "Write each scene of blocks on a table as a program. #[ ... ] counts blocks or "
        f"stacks.\n\n{shots}Scene: {_one_line(text)}"
    )
    written = ""
    for _ in range(_MAX_SYMBOLS):
        # A word twice in one group, or a zero divisor, is never right.
        group = (
            written.replace("(", "[").rpartition("[")[2].split()
            if written.count("[") > written.count("]")
            else []
        )
        options = [
            s for s in next_symbols(written) if s not in group and not (s == "0" and written.endswith("/"))
        ]
        scores = lm.score(Chat(task, reply=f"Program:{written}"), [f" {symbol or '.'}" for symbol in options])
        if not (symbol := options[int(scores.argmax())]):
            return parse_program(written)
        written += f" {symbol}"
    raise InputError(f"{lm.name} did not finish a program for this description in {_MAX_SYMBOLS} symbols")


def ask_for_rating(lm: LanguageModel, text: str, examples: Sequence[tuple[str, int]] = ()) -> np.ndarray:
    """The model's own P(1), ..., P(7): zero-shot, or few-shot after some rated descriptions."""
    shots = "".join(f"Table: {_one_line(scene)}\nRating: {rating}\n\n" for scene, rating in examples)
    task = (
        "Red and yellow blocks stand on a table. The table gets a knock, and some blocks drop to the "
        "floor. Rate "
        "which colour there is more of on the floor, from 1 (surely red) through 4 (no idea) to 7 (surely "
        "yellow)."
        f"\n\n{shots}Table: {_one_line(text)}"
    )
    return np.exp(lm.score_answers(Chat(task, reply="Rating:"), [f" {rating}" for rating in range(1, 8)]))

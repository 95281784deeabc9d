"""The paper's uses of a language model: few-shot translation, and baselines that ask for a rating."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ppl.errors import InputError
from ppl.lm import Chat, Grammar, LanguageModel, steer
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.consistency import contradicts_itself
from ppl.models.blockworld.notation import PRINTED_GRAMMAR, parse_program
from ppl.models.blockworld.translation import check_length

PARTICLES, MAX_TOKENS = 12, 90
LIKELY = 0.01  # the least probability, to the model, of its best program
EVIDENCE = 10  # the least factor by which the description must raise that program's odds
COVERED, MOST_PROGRAMS = 0.95, 8
_LANGUAGE = Grammar(PRINTED_GRAMMAR)
_TASK = "Write each description of blocks on a table as a program. #[...] counts some blocks or stacks."
_EXAMPLES = {
    "There are yellow cubes on the right, and no red ones.": "#[right yellow block] > 0; #[red block] = 0",
    "Most towers are short.": "#[short stack] > #[stack]/2",
    "I see three short yellow piles and one red pile.": "#[short yellow stack] = 3; #[red stack] = 1",
    "Every block in the middle is yellow.": "#[middle yellow block] = #[middle block]; #[middle block] > 0",
    "There are fewer red blocks than yellow blocks.": "#[red block] < #[yellow block]",
    "A tall yellow tower is on the left edge.": "#[left edge tall yellow stack] = 1",
    "One red tower is in the center, with yellow blocks near it.": (
        "#[center red stack] = 1; #[near(center red stack) yellow block] > 0"
    ),
    "There are several tall towers.": "#[tall stack] >= 3; #[tall stack] <= 5",
    "There are many red cubes and at most two yellow cubes.": "#[red block] >= 6; #[yellow block] <= 2",
    "Half of the cubes are red.": "#[red block] = #[block]/2",
    "Four piles of yellow cubes are on the left, and two very tall piles of red cubes are on the right.": (
        "#[left yellow stack] = 4; #[right very_tall red stack] = 2"
    ),
    "The table has six stacks of yellow blocks.": "#[yellow stack] = 6",
    "Five red towers stand there.": "#[red stack] = 5",
}


def _one_line(text: str) -> str:
    check_length(text)
    return " ".join(text.split())


def _prompt(text: str) -> str:
    shots = (f"Scene: {scene}\nProgram: {program}" for scene, program in _EXAMPLES.items())
    return "\n\n".join([_TASK, *shots, f"Scene: {_one_line(text)}\nProgram: "])


def translate_with(lm: LanguageModel, text: str, seed: int = 0) -> dict[Program, float]:
    """The likely programs for a description, with their probabilities, from a model that is shown a dozen examples."""
    prompt = _prompt(text)
    settings: dict[str, Any] = {
        "potentials": [_sense],
        "max_tokens": MAX_TOKENS,
        "stop": "\n",
        "negligible": 0.01,
    }
    written = steer(jax.random.key(seed), lm, prompt, _LANGUAGE, PARTICLES, **settings)
    # A weak model repeats its examples whatever it is given, so it is also asked about no description.
    best = max(written.posterior, key=written.posterior.__getitem__)
    told, untold = np.exp(lm.score([prompt, _prompt("N/A")], best + "\n"))
    if told < LIKELY or told * (1 - untold) < EVIDENCE * untold * (1 - told):
        raise InputError(
            f"{lm.name} finds no program likely for this description: its best has probability {told:.1g}, "
            f"and {untold:.1g} without the description"
        )
    programs: Counter[Program] = Counter()
    for source, share in written.posterior.items():
        programs[Program(tuple(sorted(set(parse_program(source).conditions), key=str)))] += share  # type: ignore[assignment]
    likeliest = dict(programs.most_common(MOST_PROGRAMS))
    shares = np.array(list(likeliest.values()))
    count = shares.cumsum().searchsorted(COVERED) + 1
    return dict(zip(likeliest, (shares[:count] / shares[:count].sum()).tolist(), strict=False))


def _sense(source: str, complete: bool) -> float:
    """People do not describe a table that cannot exist."""
    try:
        return -np.inf if complete and contradicts_itself(parse_program(source)) else 0.0
    except InputError:  # nested too deeply
        return -np.inf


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

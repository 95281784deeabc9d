"""The paper's baseline: ask a language model which goal it is."""

import numpy as np

from ppl.lm import Chat, LanguageModel
from ppl.models.gstp.grid import Grid


def ask_directly(text: str, grid: Grid, lm: LanguageModel) -> np.ndarray:
    """The model's probability for each goal's number. The paper estimates the same from five samples."""
    goals = "\n".join(f"Goal {number} is at {cell}." for number, cell in enumerate(grid.goals, 1))
    walls = f"These cells are walls: {', '.join(map(str, sorted(grid.walls)))}.\n" if grid.walls else ""
    question = (
        f"A board has {grid.width} columns and {grid.height} rows. A cell is written (column, row). "
        "Columns count "
        f"from the left and rows from the bottom.\n{walls}{goals}\nSomeone sets off from {grid.start} "
        "for one of "
        f"the goals. A witness reports: {' '.join(text.split())}\nWhich goal are they heading for?"
    )
    answers = [f" {number}" for number in range(1, len(grid.goals) + 1)]
    return np.exp(lm.score_answers(Chat(question, reply="They are heading for goal"), answers))

"""The prompts for a language model as speaker and as listener."""

import json
from collections.abc import Sequence
from string import ascii_uppercase

from ppl.lm import Chat

from .claims import Claim, in_order

_SETTING = "In a video game, everything is a coloured square."


def speaker_prompt(claims: Sequence[Claim]) -> Chat:
    """The rules are in a fixed order, since order moves a small model's score as much as content does."""
    rules = " ".join(f"{str(claim).capitalize()}." for claim in in_order(claims))
    return Chat(
        f"{_SETTING} You have found these rules: {rules}\n"
        "Write a few sentences of advice for the next player. Say how to win and what to avoid, "
        "and add nothing that is not in the rules."
    )


def question_prompt(message: str, question: str, options: Sequence[str]) -> Chat:
    """The message is one quoted line, so that nothing in it can pass for a part of the prompt."""
    quoted = json.dumps(" ".join(message.split()), ensure_ascii=False)
    choices = "\n".join(
        f"({letter}) {option}" for letter, option in zip(letters(options), options, strict=True)
    )
    return Chat(
        f"{_SETTING} A player left this advice: {quoted}\n"
        f"According to the advice, {question}\nOptions:\n{choices}\nAnswer with one letter."
    )


def letters(options: Sequence[str]) -> list[str]:
    return list(ascii_uppercase[: len(options)])

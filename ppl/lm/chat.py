"""A prompt in a model's chat template, up to the very place where the answer begins."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ppl.errors import InputError

_DATE = datetime.datetime(
    2024, 7, 26
)  # for a template that prints today's, which would change every score daily
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_MARK = "Zq7answer"
_THOUGHT = re.compile(r"<((?:\w+:)?think(?:ing)?)>")


@dataclass(frozen=True)
class Chat:
    """A prompt in the model's chat template, or else as paragraphs. `reply` begins the answer.

    `examples` are earlier questions, each with its answer.
    """

    user: str
    system: str = ""
    reply: str = ""
    examples: Sequence[tuple[str, str]] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "examples", tuple(map(tuple, self.examples)))

    @property
    def turns(self) -> list[str]:
        """The user's and the model's by turns, up to the question."""
        return [*(text for example in self.examples for text in example), self.user]


def before_answer(tokenizer: Any, system: str, texts: Sequence[str]) -> str:
    """It ends in whatever the template writes before an answer, such as a space or an empty thought."""
    turns = [(("user", "assistant")[number % 2], text) for number, text in enumerate(texts)]
    if system:
        separate = [("system", system), *turns]
        # Some templates refuse a system turn, and some drop it.
        has_role = _MARK in (_render(tokenizer, [("system", _MARK), *turns], True) or "")
        turns = separate if has_role else [("user", f"{system}\n\n{texts[0]}"), *turns[1:]]
    if (opening := _render(tokenizer, turns, True)) is None:
        raise InputError("the model's chat template refuses a plain conversation")
    answered, found, _ = (_render(tokenizer, [*turns, ("assistant", _MARK)], False) or "").rpartition(_MARK)
    text = answered if found and answered.startswith(opening.rstrip(" ")) else opening
    # A model that always thinks first is given a finished, empty thought.
    tail, template = text.rpartition(turns[-1][1].strip() or "\0")[2], tokenizer.get_chat_template()
    if (tag := _THOUGHT.search(template.replace("</", "<"))) and f"</{tag[1]}>" not in tail:
        text += f"{tag[0]}\n" * (tag[0] not in tail) + f"\n</{tag[1]}>\n\n"
    return text


def _render(tokenizer: Any, turns: list[tuple[str, str]], prompting: bool) -> str | None:
    import jinja2

    try:
        return tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in turns],
            add_generation_prompt=prompting,
            tokenize=False,
            enable_thinking=False,
            chat_template=_TODAY.sub(
                lambda call: repr(_DATE.strftime(call[2])), tokenizer.get_chat_template()
            ),
        )
    except jinja2.TemplateError:
        return None

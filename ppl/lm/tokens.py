"""From prompts and continuations to token ids, minding the boundary between them."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from ppl.errors import InputError

Ids = tuple[int, ...]


@dataclass(frozen=True)
class Chat:
    """A prompt in the model's chat template, or else as paragraphs. `reply` begins the answer."""

    user: str
    system: str = ""
    reply: str = ""


Prompt = str | Chat


class Tokens:
    """A tokenizer under which text is always text: nothing that a user writes becomes a control token."""

    def __init__(self, tokenizer: Any, seq2seq: bool, end_ids: Ids) -> None:
        self.tokenizer, self.seq2seq, self.end_ids = tokenizer, seq2seq, end_ids
        controls = {t.content for t in tokenizer.added_tokens_decoder.values() if t.special}
        self._controls = re.compile("|".join(map(re.escape, sorted(controls))) or "(?!)")
        self._prompt = lru_cache(maxsize=1024)(self._prompt)  # type: ignore[method-assign]
        self.stops = lru_cache(maxsize=16)(self.stops)  # type: ignore[method-assign]

    def _encode(self, text: str, controls: bool = False) -> Ids:
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError("the text for the language model is not valid Unicode") from None
        return tuple(
            self.tokenizer.encode(
                text, add_special_tokens=False, split_special_tokens=not controls, verbose=False
            )
        )

    @cached_property
    def _frame(self) -> tuple[Ids, Ids]:
        """The control tokens that the tokenizer puts before and after a text."""
        bare, framed = self._encode("a"), tuple(self.tokenizer.encode("a"))
        start = framed.index(bare[0])
        return framed[:start], framed[start + len(bare) :] if self.seq2seq else ()

    def _defuse(self, text: str) -> str:
        return self._controls.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    def _prompt(self, prompt: Prompt) -> tuple[Ids, str, str]:
        """A prompt's ids, its last characters, and the trailing spaces that belong to the next token."""
        templated = isinstance(prompt, Chat) and bool(self.tokenizer.chat_template)
        if isinstance(prompt, str):
            text = prompt
        elif templated:
            turns = [("system", prompt.system)] * bool(prompt.system) + [("user", prompt.user)]
            messages = [{"role": role, "content": self._defuse(content)} for role, content in turns]
            text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
            text = text.rstrip(" ") + self._defuse(prompt.reply)
        else:
            text = "\n\n".join([prompt.system] * bool(prompt.system) + [prompt.user, prompt.reply])
        kept = text.rstrip(" ")
        ids = self._encode(kept, controls=templated)
        ids = ids if templated else self._frame[0] + ids + self._frame[1]
        if not ids:
            start = self.tokenizer.bos_token_id
            ids = (self.end_ids[0] if start is None else start,)
        return ids, kept[-32:], "" if self.seq2seq else text[len(kept) :]

    def context(self, prompt: Prompt) -> Ids:
        """The ids of a prompt after which the model is to choose a token."""
        ids, _, spaces = self._prompt(prompt)
        if spaces:
            raise InputError("the prompt ends in a space, which belongs to the next token: remove it")
        return ids

    def pair(self, prompt: Prompt, continuation: str) -> tuple[Ids, Ids]:
        """The ids of a prompt and of what follows. The prompt's do not depend on the continuation."""
        ids, tail, spaces = self._prompt(prompt)
        text = spaces + continuation if continuation else ""
        # Some tokenizers add a space to the start of a text, so encode it after something if possible.
        for lead in () if self.seq2seq or not tail else (tail, "\n"):
            before, together = self._encode(lead), self._encode(lead + text)
            if together[: len(before)] == before:
                return ids, together[len(before) :]
        return ids, self._encode(text)

    def decode(self, ids: Ids, after: Ids = ()) -> str:
        """The text of `ids`, with the leading space that it has when it follows `after`."""
        lead = () if self.seq2seq else after[-8:]
        before, together = (
            self.tokenizer.decode(list(part), clean_up_tokenization_spaces=False)
            for part in (lead, lead + ids)
        )
        return together[len(before) :]

    @cached_property
    def vocabulary(self) -> list[str]:
        """Each token's text in the middle of a sentence."""
        lead = self._encode("a")[-1]
        pairs = [[lead, token] for token in range(len(self.tokenizer))]
        skip = len(self.tokenizer.decode([lead]))
        return [
            text[skip:] for text in self.tokenizer.batch_decode(pairs, clean_up_tokenization_spaces=False)
        ]

    def stops(self, stop: str | None) -> Ids:
        """The tokens that end a text: the model's own, and any that contains `stop`."""
        found = [token for token, text in enumerate(self.vocabulary) if stop in text] if stop else []
        if stop and not found and not self.seq2seq:
            raise InputError(f"stop={stop!r} is not part of any one token of this model")
        return tuple(sorted({*self.end_ids, *found}))

"""From prompts and continuations to token ids, minding the boundary between them."""

import re
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ppl.errors import InputError
from ppl.lm.chat import Chat, before_answer

Ids = tuple[int, ...]


Prompt = str | Chat

_MARKUP = re.compile(r"<.+>|\[.+\]")
# A byte-level vocabulary writes each byte as a printable character.
_PRINTED = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTED}
_BYTES |= {chr(256 + number): byte for number, byte in enumerate(sorted({*range(256)} - {*_PRINTED}))}


class Tokens:
    """A tokenizer under which text is always text: nothing that a user writes becomes a control token."""

    def __init__(self, tokenizer: Any, seq2seq: bool, end_ids: Ids) -> None:
        self.tokenizer, self.seq2seq, self.end_ids = tokenizer, seq2seq, end_ids
        # A token such as </think> steers a model whether or not it is marked as special.
        unmarked = [
            t
            for t in tokenizer.added_tokens_decoder.values()
            if not t.special and _MARKUP.fullmatch(t.content)
        ]
        for token in unmarked:
            token.special = True
        tokenizer.add_tokens(unmarked, special_tokens=True)
        controls = {t.content for t in tokenizer.added_tokens_decoder.values() if t.special}
        self._controls = re.compile("|".join(map(re.escape, sorted(controls))) or "(?!)")
        self._prompt = lru_cache(maxsize=1024)(self._prompt)  # type: ignore[method-assign]
        self.stops = lru_cache(maxsize=16)(self.stops)  # type: ignore[method-assign]

    def encode(self, text: str, controls: bool = False) -> Ids:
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
        bare, framed = self.encode("a"), tuple(self.tokenizer.encode("a"))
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
            text = before_answer(
                self.tokenizer, self._defuse(prompt.system), list(map(self._defuse, prompt.turns))
            )
            text = (text.rstrip(" ") if prompt.reply[:1] == " " else text) + self._defuse(prompt.reply)
        else:
            text = "\n\n".join([prompt.system] * bool(prompt.system) + [*prompt.turns, prompt.reply])
        kept = text.rstrip(" ")
        ids = self.encode(kept, controls=templated)
        ids = ids if templated else self._frame[0] + ids + self._frame[1]
        if not ids:
            start = self.tokenizer.bos_token_id
            ids = (self.end_ids[0] if start is None else start,)
        return ids, kept[-32:], "" if self.seq2seq else text[len(kept) :]

    def template_spaces(self, prompt: Prompt) -> str:
        """What a chat template writes before an answer. It is part of the answer's first token, but not of its text."""
        return self._prompt(prompt)[2] * (isinstance(prompt, Chat) and not prompt.reply)

    def context(self, prompt: Prompt) -> Ids:
        """The ids of a prompt after which the model is to choose a token."""
        ids, _, spaces = self._prompt(prompt)
        if spaces and not self.template_spaces(prompt):
            raise InputError("the prompt ends in a space, which belongs to the next token: remove it")
        return ids

    def pair(self, prompt: Prompt, continuation: str) -> tuple[Ids, Ids]:
        """The ids of a prompt and of what follows. The prompt's do not depend on the continuation."""
        ids, tail, spaces = self._prompt(prompt)
        if continuation[:1] == " " and self.template_spaces(prompt):
            spaces = ""
        text = spaces + continuation if continuation else ""
        # Some tokenizers add a space to the start of a text, so encode it after something if possible.
        for lead in () if self.seq2seq or not tail else (tail, "\n"):
            before, together = self.encode(lead), self.encode(lead + text)
            if together[: len(before)] == before:
                return ids, together[len(before) :]
        return ids, self.encode(text)

    def read(self, prompt: Prompt, ids: Ids) -> str:
        """The text for which `pair` gives these ids."""
        context, tail, spaces = self._prompt(prompt)
        return self.decode(ids, context if tail else ()).removeprefix(spaces)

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
        lead = self.encode("a")[-1]
        pairs = [[lead, token] for token in range(len(self.tokenizer))]
        skip = len(self.tokenizer.decode([lead]))
        return [
            text[skip:] for text in self.tokenizer.batch_decode(pairs, clean_up_tokenization_spaces=False)
        ]

    @cached_property
    def spellings(self) -> list[bytes]:
        """Each token's bytes, which need not be whole characters. A control token has none."""
        pieces = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        added = self.tokenizer.added_tokens_decoder

        def spelling(number: int, piece: str | None, text: str) -> bytes:
            if piece is None or (number in added and added[number].special):
                return b""
            if "\ufffd" not in text:
                return text.encode()
            if fallback := re.fullmatch(r"<0x([0-9A-F]{2})>", piece):
                return bytes.fromhex(fallback[1])
            return bytes(map(_BYTES.__getitem__, piece)) if set(piece) <= _BYTES.keys() else text.encode()

        return [
            spelling(number, *both) for number, both in enumerate(zip(pieces, self.vocabulary, strict=True))
        ]

    @cached_property
    def is_text(self) -> np.ndarray:
        return np.array([bool(own) and token not in self.end_ids for token, own in enumerate(self.spellings)])

    def spell(self, ids: Ids) -> bytes:
        return b"".join(self.spellings[token] for token in ids)

    def stops(self, stop: str | None) -> Ids:
        """The tokens that end a text: the model's own, and any that contains `stop`."""
        found = [token for token, text in enumerate(self.vocabulary) if stop in text] if stop else []
        if stop and not found and not self.seq2seq:
            raise InputError(f"stop={stop!r} is not part of any one token of this model")
        return tuple(sorted({*self.end_ids, *found}))

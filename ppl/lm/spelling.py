"""Which tokens may come next: those that keep within a constraint, and to the tokenizer's own spelling."""

import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import llguidance
import numpy as np

from ppl.errors import InputError
from ppl.lm.constraints import Grammar, Regex
from ppl.lm.tokens import Ids, Prompt, Tokens

_LIMITS: dict[str, Any] = {
    "max_items_in_row": 200_000,
    "step_max_items": 20_000_000,
    "step_lexer_fuel": 20_000_000,
}
_LIMITS |= {"initial_lexer_fuel": 100_000_000, "max_grammar_size": 5_000_000}


class Draft(NamedTuple):
    tokens: Ids
    spelt: bytes  # with the lead
    matcher: Any


class _Vocabulary:
    """As llguidance reads a tokenizer."""

    def __init__(self, tokens: Tokens) -> None:
        self.eos_token_id, self.bos_token_id, self._tokens = tokens.end_ids[0], None, tokens
        self.special_token_ids = [n for n, spelling in enumerate(tokens.spellings) if not spelling]
        self.tokens = [spelling or f"<[{n}]>".encode() for n, spelling in enumerate(tokens.spellings)]

    def __call__(self, text: str) -> list[int]:
        return list(self._tokens.encode(text))


@functools.lru_cache(maxsize=2)
def _guidance(tokens: Tokens) -> Any:
    return llguidance.LLTokenizer(llguidance.TokenizerWrapper(_Vocabulary(tokens)))


class Speller:
    def __init__(self, tokens: Tokens, prompt: Prompt, constraint: Regex | Grammar, stop: str | None) -> None:
        self.ends = tokens.stops(stop)
        self._is_text = tokens.is_text & ~np.isin(np.arange(len(tokens.is_text)), self.ends)
        self._tokens, self._constraint = tokens, constraint
        self._encode = functools.lru_cache(maxsize=50_000)(lambda text: tokens.pair(prompt, text)[1])
        # The prompt's trailing space, or one that the tokenizer adds, comes before the text.
        self._lead = tokens.spell(self._encode("a"))[:-1]
        # A text's own first space may stand for that.
        self._merges = bool(self._lead) and self._encode(" a") == self._encode("a")
        lead = json.dumps(self._lead.decode()) + "?" * self._merges if self._lead else ""
        header = '%llguidance {"no_forcing": true}'
        grammar = llguidance.LLMatcher.grammar_from_lark(
            f"{header}\nstart: {lead} text\n{constraint.rules}\n"
        )
        limits = llguidance.LLParserLimits(**_LIMITS)
        self.start = Draft(
            (),
            b"",
            self._checked(llguidance.LLMatcher(_guidance(tokens), grammar, log_level=0, limits=limits)),
        )
        self._allowed = functools.lru_cache(maxsize=1024)(self._allowed)  # type: ignore[method-assign]

    def _checked(self, matcher: Any) -> Any:
        if matcher.is_error():
            raise InputError(f"the constraint cannot be followed: {matcher.get_error().splitlines()[0]}")
        return matcher

    def extended(self, draft: Draft, token: int) -> Draft:
        matcher = draft.matcher.deep_copy()
        matcher.consume_token(token)
        return Draft(
            (*draft.tokens, token), draft.spelt + self._tokens.spellings[token], self._checked(matcher)
        )

    def _readings(self, spelt: bytes) -> list[str]:
        """The texts that are spelt so."""
        if not spelt.startswith(self._lead):
            return [""] * (not spelt)
        return [spelt[len(self._lead) :].decode(), *[spelt.decode()] * self._merges]

    def text(self, draft: Draft) -> str:
        """So far, in whole characters."""
        return draft.spelt[len(self._lead) :].decode(errors="ignore")

    def finished(self, draft: Draft) -> list[str]:
        """The texts of the language whose own spelling this is. There is seldom more than one."""
        if not draft.tokens:
            return [""] * self._constraint.accepts("")
        texts = self._readings(draft.spelt) if draft.matcher.is_accepting() else []
        texts = [text for text in texts if self._encode(text) == draft.tokens]
        return [text for text in texts if not self._merges or self._constraint.accepts(text)]

    def may_go_on(self, tokens: Ids, spelt: bytes) -> bool:
        """Whether these tokens can begin the tokenizer's own spelling of some text."""
        try:
            texts = self._readings(spelt)
        except UnicodeDecodeError:  # in the middle of a character
            return True
        if not texts or spelt == self._lead:
            return self._lead.startswith(spelt)
        # How spaces, or a whole word of the vocabulary, are split can depend on what follows.
        return any(self._encode(text + more)[: len(tokens)] == tokens for more in ("", "q") for text in texts)

    def _allowed(self, draft: Draft) -> np.ndarray:
        if draft.matcher.is_stopped():
            return np.zeros(0, int)
        flags = np.unpackbits(np.frombuffer(draft.matcher.compute_bitmask(), np.uint8), bitorder="little")
        self._checked(draft.matcher)
        return np.flatnonzero(flags[: len(self._is_text)] & self._is_text).astype(np.int32)

    def _sound(self, draft: Draft, ids: Sequence[int]) -> Any:
        spellings = self._tokens.spellings
        return (
            token for token in ids if self.may_go_on((*draft.tokens, token), draft.spelt + spellings[token])
        )

    def choices(self, draft: Draft, few: int) -> np.ndarray:
        """A lone space can outbid a whole word by far, and then lead nowhere, so it looks one token further."""
        allowed = self._allowed(draft)
        if len(allowed) > few:
            return allowed

        def leads_on(token: int) -> bool:
            following = self._allowed(longer := self.extended(draft, token))
            return (
                longer.matcher.is_accepting()
                or len(following) > few
                or any(True for _ in self._sound(longer, following.tolist()))
            )

        return np.array(list(filter(leads_on, self._sound(draft, allowed.tolist()))), int)

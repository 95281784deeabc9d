"""Sets of texts to steer within, as grammars for llguidance, which masks tokens by their bytes."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from re import _parser as regex_parser  # type: ignore[attr-defined]  # as Lark itself does
from typing import Any

from ppl.errors import InputError

_CATEGORIES = {
    "DIGIT": r"\d",
    "NOT_DIGIT": r"\D",
    "SPACE": r"\s",
    "NOT_SPACE": r"\S",
    "WORD": r"\w",
    "NOT_WORD": r"\W",
}
_ASCII = {r"\d": "[0-9]", r"\s": "[[:space:]]", r"\w": "[[:word:]]"}
_ASCII |= {name.upper(): f"[^{members}]" for name, members in _ASCII.items()}
_UNICODE = {
    r"\w": r"[\p{L}\p{N}_]",
    r"\W": r"[^\p{L}\p{N}_]",
    r"\s": r"[\s\x1c-\x1f]",
    r"\S": r"[^\s\x1c-\x1f]",
}


@dataclass(frozen=True)
class Regex:
    """The texts that match a pattern of Python's `re` in full. It may not look around or refer back."""

    pattern: str

    def __post_init__(self) -> None:
        _ = self.rules

    def accepts(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text) is not None

    @cached_property
    def rules(self) -> str:
        return f"text: WHOLE\nWHOLE: {_translated(self.pattern)}"


@dataclass(frozen=True)
class Grammar:
    """The texts of a Lark grammar, split into terminals in any way."""

    source: str
    start: str = "start"

    def __post_init__(self) -> None:
        _ = self.rules

    @cached_property
    def _lark(self) -> Any:
        import lark

        try:
            return lark.Lark(self.source, start=self.start, lexer="dynamic_complete")
        except (lark.LarkError, OSError, re.error) as error:
            raise InputError(f"the grammar cannot be read: {str(error).strip().splitlines()[0]}") from None

    def accepts(self, text: str) -> bool:
        import lark

        try:
            self._lark.parse(text)
        except lark.UnexpectedInput:
            return False
        return True

    @cached_property
    def rules(self) -> str:
        """Each terminal becomes a rule over characters, since llguidance's lexer would take the longest match."""
        lark, names = self._lark, dict[str, str]()

        def name(symbol: str) -> str:
            return names.setdefault(str(symbol), f"s{len(names)}")

        gap = f"({' | '.join(map(name, lark.ignore_tokens))})*" if lark.ignore_tokens else ""
        options: dict[str, list[str]] = {}
        for rule in lark.rules:
            parts = (f"{gap * symbol.is_term} {name(symbol.name)}" for symbol in rule.expansion)
            options.setdefault(name(rule.origin.name), []).append(" ".join(parts) or '""')
        for terminal in lark.terminals:
            options[name(terminal.name)] = [_translated(terminal.pattern.to_regexp())]
        lines = (f"{symbol}: {' | '.join(bodies)}" for symbol, bodies in options.items())
        return "\n".join([f"text: {name(self.start)} {gap}", *lines])


def _translated(pattern: str) -> str:
    try:
        tree = regex_parser.parse(pattern)
        items = list(tree)
        while items and str(items[0][1]) in ("AT_BEGINNING", "AT_BEGINNING_STRING"):
            items.pop(0)
        while items and str(items[-1][1]) in ("AT_END", "AT_END_STRING"):
            items.pop()
        return _sequence(items, tree.state.flags)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"the pattern {pattern!r:.80} cannot be used: {error}") from None


def _sequence(items: Any, flags: int) -> str:
    return " ".join(_item(str(kind), value, flags) for kind, value in items) or '""'


def _item(kind: str, value: Any, flags: int) -> str:
    if kind == "BRANCH":
        return f"({' | '.join(_sequence(option, flags) for option in value[1])})"
    if kind == "SUBPATTERN":
        return f"({_sequence(value[3], (flags | value[1]) & ~value[2])})"
    if kind in ("MAX_REPEAT", "MIN_REPEAT"):
        least, most, body = value
        return (
            f"({_sequence(body, flags)}){{{least},{'' if most == regex_parser.MAXREPEAT else most}}}"
            if most
            else '""'
        )
    if kind == "LITERAL" and not flags & re.IGNORECASE and chr(value).isprintable():
        return json.dumps(chr(value), ensure_ascii=False)
    members = {"LITERAL": [(kind, value)], "NOT_LITERAL": [("NEGATE", None), ("LITERAL", value)], "IN": value}
    members["ANY"] = [("RANGE", (0, 0x10FFFF))] if flags & re.DOTALL else [("NEGATE", None), ("LITERAL", 10)]
    if kind not in members:
        raise re.error("it looks around, refers back, or has an anchor or a possessive part inside")
    body = "".join(_member(str(own), detail, flags) for own, detail in members[kind])
    return f"/[{body}]/" + "i" * bool(flags & re.IGNORECASE)


def _member(kind: str, value: Any, flags: int) -> str:
    if kind == "CATEGORY":
        short = _CATEGORIES[str(value).removeprefix("CATEGORY_")]
        return (_ASCII if flags & re.ASCII else _UNICODE).get(short, short)
    return (
        "^"
        if kind == "NEGATE"
        else "-".join(f"\\U{code:08x}" for code in (value if kind == "RANGE" else [value]))
    )

"""A rule file split into sections, with its levels, and the dialect that it is written in."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ppl.errors import InputError

from ..rules.catalogue import records_of
from ..rules.dialects import COLAS, DIALECTS, EMPA, Dialect, dialect_named
from ..rules.effects import NOTHING
from ..rules.records import Record, Termination
from .levels import parse_level
from .lines import Line, significant_lines
from .sprite_set import class_word

SECTIONS = ("SpriteSet", "LevelMapping", "InteractionSet", "TerminationSet")


class Draft:
    def __init__(self, text: str, source: str, levels: Sequence[str], level_sources: Sequence[str]) -> None:
        self.source, self.level_sources = source, level_sources
        lines = significant_lines(text, source)
        if not lines:
            raise InputError(f"{source}:1: the file is empty; a game begins with 'BasicGame'")
        self.head, *body = lines
        self.head.choose("first word", self.head.text.split()[0], {"BasicGame": None})
        self.sections = _split_sections(body)
        self._mapped = {line.text[0] for line in self.sections["LevelMapping"]}
        self.grids = [parse_level(*level, self._mapped) for level in zip(levels, level_sources, strict=True)]
        self.used = {char for rows in self.grids for _, row in rows for char in row}

    @property
    def stated_dialect(self) -> Dialect | None:
        word = re.search(r"(?i)\bdialect\s*=?\s*(\S*)", self.head.text)
        return self.head.choose("dialect", word[1], DIALECTS) if word else None

    @property
    def looks_like_empa(self) -> bool:
        types, rules = self.sections["SpriteSet"], self.sections["InteractionSet"]
        if any(re.search(r"(?i)\bimg\s*=\s*colors/", line.text) for line in types):
            return False
        words = {class_word(line.text.partition(">")[2]).lower() for line in (*types, *rules)}
        signs = [name for name, record in records_of(Record, EMPA).items() if record.dialects == (EMPA,)]
        return (
            any(name.lower() in words for name in (NOTHING.name, *signs))
            or any(later.indent > earlier.indent for earlier, later in pairwise(types))
            or bool(self.used.intersection("Aw") - self._mapped)
        )


def _split_sections(lines: list[Line]) -> dict[str, list[Line]]:
    sections: dict[str, list[Line]] = {name: [] for name in SECTIONS}
    current, terminations = None, {name.lower() for name in records_of(Termination, COLAS)}
    for line in lines:
        if line.text.isalnum() and line.text.lower() not in terminations:
            current = line.choose("section", line.text, sections)
        elif current is None:
            raise line.error(f"expected a section: {', '.join(SECTIONS)}")
        else:
            current.append(line)
    return sections


def dialect_of(drafts: Sequence[Draft], override: str | None) -> Dialect:
    """The caller's word comes first, then the files' own, and then their looks."""
    stated = {dialect: draft for draft in drafts if (dialect := draft.stated_dialect)}
    if override is not None:
        return dialect_named(override)
    if len(stated) > 1:
        raise list(stated.values())[1].head.error("the levels' rules are in different dialects")
    return next(iter(stated), EMPA if any(draft.looks_like_empa for draft in drafts) else COLAS)

"""One line of a rule file: its words, its `key=value` parameters, and errors that point at it."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ppl.errors import InputError

from ..rules.dialects import Dialect
from ..rules.grid import Direction
from ..rules.parameters import Form
from .game import MAX_SPEED, SCORE_PLACES, points

T = TypeVar("T")

MAX_NUMBER = 1_000_000
MAX_LINE_LENGTH = 2000
_LONGEST_SLIP = 60
NAME = re.compile(r"[^\W\d]\w*")


def suggestion(word: str, known: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in known}
    # Comparing takes time quadratic in the length, and no long word is a slip for one of ours.
    close = difflib.get_close_matches(word.lower(), by_lower, n=1) if len(word) <= _LONGEST_SLIP else []
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""


@dataclass(frozen=True)
class Line:
    source: str
    number: int
    indent: int
    text: str

    def says(self, message: str) -> str:
        return f"{self.source}:{self.number}: {message}"

    def error(self, message: str) -> InputError:
        return InputError(self.says(message))

    def choose(self, what: str, word: str, options: Mapping[str, T]) -> T:
        """Look a keyword up in any letter case."""
        for name, value in options.items():
            if name.lower() == word.lower():
                return value
        hint = suggestion(word, options) or f"; expected one of {', '.join(options)}"
        raise self.error(f"unknown {what} {word!r}{hint}")

    def sides(self, form: str) -> tuple[str, str]:
        # From the second character on, so that a level may use ">" itself.
        arrow = self.text.find(">", 1)
        if arrow < 0:
            raise self.error(f"expected '{form}', but there is no '>'")
        return self.text[:arrow].strip(), self.text[arrow + 1 :].strip()

    def values(self, text: str, keys: Iterable[str], slips: "Slips") -> dict[str, "Value"]:
        """The parameters in `Word key=value ...`. The word may be missing."""
        words = re.sub(r" ?= ?", "=", " ".join(text.split())).split()
        words = words[1:] if words and "=" not in words[0] else words
        options = {key: key for key in keys}
        values: dict[str, Value] = {}
        for word in words:
            key, _, value = word.partition("=")
            if not key or not value:
                raise self.error(f"expected key=value, but found {word!r}")
            key = self.choose("parameter", key, options)
            if key in values and values[key].text != value:
                slips.forgive(self.error(f"{key} is given twice"), "the last counts")
            values[key] = Value(self, key, value)
        return values


class Slips:
    """What is odd about a file. A forgiving dialect warns of some things that another refuses."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.warnings: list[str] = []

    def forgive(self, error: InputError, outcome: str) -> None:
        if not self.dialect.forgiving:
            raise error
        self.warnings.append(f"{error} ({outcome})")

    def summary(self) -> tuple[str, ...]:
        """Files that need forgiving have dozens of oddities, so they get one warning."""
        warnings = tuple(dict.fromkeys(self.warnings))
        if self.dialect.forgiving and len(warnings) > 1:
            return (f"{warnings[0]}; and {len(warnings) - 1} more",)
        return warnings


@dataclass(frozen=True)
class Value:
    """A parameter's text. It remembers its line, since a nested type may inherit it."""

    line: Line
    key: str
    text: str

    def number(self, low: float, high: float) -> float:
        if not re.fullmatch(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?", self.text):
            raise self.line.error(f"{self.key} must be a number such as 2 or 0.5, not {self.text!r}")
        if not low <= float(self.text) <= high:
            raise self.line.error(f"{self.key} must be between {low:,} and {high:,}, not {self.text}")
        return float(self.text)

    def integer(self, low: int = -MAX_NUMBER) -> int:
        number = self.number(low, MAX_NUMBER)
        if not number.is_integer():
            raise self.line.error(f"{self.key} must be a whole number, not {self.text}")
        return int(number)

    def points(self) -> float:
        score = self.number(-MAX_NUMBER, MAX_NUMBER)
        if points(score) != score:
            raise self.line.error(f"{self.key} may have {SCORE_PLACES} decimal places at most")
        return points(score)

    def read_as(self, form: Form, dialect: Dialect) -> Any:
        """A type is given by its name."""
        match form:
            case Form.COUNT:
                return self.integer(0)
            case Form.INTEGER:
                return self.integer()
            case Form.POINTS:
                return self.points()
            case Form.SPEED:
                return dialect.from_pixels(int((self.number(0, MAX_SPEED) or 1) * dialect.pixels))
            case Form.PROBABILITY:
                return self.number(0, 1)
            case Form.FLAG:
                return self.flag()
            case Form.DIRECTION:
                return self.line.choose(self.key, self.text, Direction.__members__)
        return self.text

    def flag(self) -> bool:
        return self.line.choose(f"value of {self.key}", self.text, {"True": True, "False": False})


def significant_lines(text: str, source: str) -> list[Line]:
    """Without comments. In the LevelMapping, `# > wall` is no comment: it maps that character."""
    lines, section = [], ""
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), start=1):
        mapping = section == "levelmapping" and re.match(r"\s*#\s*>[^#]*", raw)
        code = (mapping[0] if mapping else raw.partition("#")[0]).expandtabs(8).rstrip()
        line = Line(source, number, len(code) - len(code.lstrip()), code.strip())
        if len(line.text) > MAX_LINE_LENGTH:
            raise line.error(f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
        if line.text:
            lines.append(line)
        if line.text.isalnum():
            section = line.text.lower()
    return lines

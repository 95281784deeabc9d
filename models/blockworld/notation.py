"""The parser for written programs, such as `#[tall red stack] = 2; #[left block] = 0`."""

import json
from fractions import Fraction
from functools import cache
from itertools import accumulate
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ppl.errors import InputError
from ppl.models.blockworld.conditions import (
    OPERATORS,
    RELATIONS,
    WORDS,
    AnyOf,
    Comparison,
    Group,
    Height,
    Program,
    Related,
    Term,
)

MAX_CHARACTERS = 4000
MAX_NESTING = 8

_NAMED = {"WORD": list(WORDS), "RELATION": list(RELATIONS), "UNIT": ["block", "stack"], "OP": list(OPERATORS)}
_GRAMMAR = r"""
program: condition (";" condition)*
condition: comparison ("or" comparison)*
comparison: term OP term
term: NUMBER                                               -> constant
    | [NUMBER "*"] "#[" group "]" ["/" NUMBER] ["+" NUMBER] -> size
group: property* UNIT
?property: WORD                            -> word
    | "height" OP NUMBER                   -> height
    | RELATION "(" group ")"               -> related
    | "any" "(" option ("|" option)* ")"   -> any_of
    | "not" "(" option ("|" option)* ")"   -> none_of
option: property*
NUMBER: /[0-9]{1,3}/
%ignore /\s+/
""" + "\n".join(
    # Names share their beginnings (left, left_of), so each must end at a word boundary.
    f"{name}: /({'|'.join(sorted(words, key=len, reverse=True))})" + ("/" if name == "OP" else r"\b/")
    for name, words in _NAMED.items()
)

# The programs as they are printed, for a language model to write. One spelling each keeps their odds together.
PRINTED_GRAMMAR = r"""
start: condition ("; " condition)*
condition: comparison (" or " comparison)*
comparison: size " " OP " " (NUMBER | size)
size: (DIGIT "*")? "#[" group "]" ("/" DIGIT)? (" + " NUMBER)?
group: (property " ")* UNIT
property: WORD | "height " OP " " NUMBER | RELATION "(" group ")" | ("any(" | "not(") option (" | " option)* ")"
option: property (" " property)*
NUMBER: /0|[1-9][0-9]?/
DIGIT: /[1-9]/
""" + "\n".join(f"{name}: {' | '.join(map(json.dumps, words))}" for name, words in _NAMED.items())


@v_args(inline=True)
class _Build(Transformer):
    def program(self, *conditions: Any) -> Program:
        return Program(conditions)

    def condition(self, *comparisons: Comparison) -> tuple[Comparison, ...]:
        return comparisons

    def comparison(self, left: Term, op: Token, right: Term) -> Comparison:
        return Comparison(left, str(op), right)

    def constant(self, number: Token) -> Term:
        return Term(constant=int(number))

    def size(self, top: Token | None, group: Group, bottom: Token | None, plus: Token | None) -> Term:
        if bottom is not None and int(bottom) == 0:
            raise InputError(f"program:{bottom.line}:{bottom.column}: division by zero")
        return Term(group, Fraction(int(top or 1), int(bottom or 1)), int(plus or 0))

    def group(self, *parts: Any) -> Group:
        return Group(str(parts[-1]), frozenset(parts[:-1]))

    def word(self, word: Token) -> str:
        return str(word)

    def height(self, op: Token, blocks: Token) -> Height:
        return Height(str(op), int(blocks))

    def related(self, relation: Token, group: Group) -> Related:
        return Related(str(relation), group)

    def any_of(self, *options: frozenset) -> AnyOf:
        return AnyOf(options)

    def none_of(self, *options: frozenset) -> AnyOf:
        return AnyOf(options, negated=True)

    def option(self, *properties: Any) -> frozenset:
        return frozenset(properties)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="program", parser="lalr", transformer=_Build())


def parse_program(text: str) -> Program:
    """Read a written program, or raise an `InputError` that points at the mistake."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a program may have at most {MAX_CHARACTERS:,} characters")
    if max(accumulate((c == "(") - (c == ")") for c in text), default=0) > MAX_NESTING:
        raise InputError(f"a program may nest brackets at most {MAX_NESTING} deep")
    text = text.lower().rstrip().removesuffix(";")
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        problem = (
            "the program ends too soon" if at_end else f"unexpected {text[error.pos_in_stream :][:20]!r}"
        )
        raise InputError(f"program:{error.line}:{error.column}: {problem}") from None

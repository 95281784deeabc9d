"""From text to word stems, with the colours and groups that it names picked out."""

import functools
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from ppl.models.spelling import correct, plain

from .naming import COLOR_WORDS, SHADES

MENTION, UNKNOWN = "<color>", "<unknown>"
STOPS = STOP, QUERY, LINE = ".", "?", "\n"
GROUPS = MOVING, STILL, OTHERS, EVERY_MOVER = "@moving", "@still", "@others", "@movers"

_THINGS = (
    r"(?:colou?red )?(?:square|block|box|tile|cube|one|object|thing|piece|shape|item|colou?r|target|dot|"
    r"sprite|obstacle|enemie|enemy)(?:e?s)?"
)
_ANY = rf"(?:anything|everything|whatever|(?:(?:all|any|every|each)(?: of)?(?: the)? |the )?{_THINGS})"
_GROUP_WORDINGS = [
    (STILL, rf"(?:non ?-? ?moving|stationary|static|still|unmoving|fixed) {_THINGS}"),
    (STILL, rf"{_ANY} (?:that|which) (?:do(?:es)? not move|(?:is|are) not moving|stays? still)"),
    (
        MOVING,
        rf"(?:moving|flying|falling|roaming) {_THINGS}|{_ANY} (?:(?:that|which) (?:is |are )?mov|movi)\w+",
    ),
    (OTHERS, rf"(?:anything|everything) else|(?:other|remaining|rest of the) {_THINGS}|the (?:others|rest)"),
    (
        OTHERS,
        rf"(?<!do )(?<!is )(?<!are )(?:anything|everything)|(?:all|any|every)(?: of)?(?: the)? {_THINGS}",
    ),
]
_GROUP_PATTERNS = [(group, re.compile(rf"\b(?:{pattern})\b")) for group, pattern in _GROUP_WORDINGS]
_REWRITES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\x1b\[[\d;]*m", " "),  # colour codes, in text copied from a terminal
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon'?t\b", "will not"),
        (r"\bd(?:oe?s|ose|eos)e?n'?t\b", "does not"),
        (r"\bain'?t\b|!=|\u2260|=/=", " is not "),
        (r"\b(do|did|is|are|should|must|could|would|was|were|have|has|had|need) ?n[' ]?t\b", r"\1 not"),
        (r"\bnot not\b", ""),
        (r"'d\b", " would"),
        (r"\b(it|that)s\b", r"\1 is"),
        (r"\b(they|you)re\b", r"\1 are"),
        (r"\bgonna\b", "going to"),
        (r"\bw/o\b", "without"),
        (r"'ll\b", " will"),
        (r"'re\b", " are"),
        (r"'ve\b", " have"),
        (r"\bi'?m\b", "i am"),
        (r"\b(it|that|there|he|she|what|here|who)'s\b", r"\1 is"),
        (r"'s(?= (?:not|a|an|the|safe|fine|ok|okay|bad|deadly|harmless|dangerous)\b)", " is"),
        (r"'s\b", ""),
        (r"\bu\b", "you"),
        (r"\bloose\b", "lose"),
        (r"grey", "gray"),
        (r"colour", "color"),
        (r"\bspace ?bar\b", "space"),
        (r"\bgolden\b", "gold"),
        (r"&", " and "),
        (r"(?<=\w)[-_](?=\w)", " "),
        (r"[-=]{1,3}>|\u2192", " = "),
        (r"[^\S\n]+", " "),
        (r"!", "."),
        (r"[.?] ?[.?,;: ]*", lambda stops: "? " if "?" in stops[0] else ". "),
        (r"[.?] ?\n|^[. ]+", lambda stop: stop[0].strip() * bool(stop.start()) + " "),
    ]
]
_SAME = {"an": "a", "are": "is", "has": "have", "does": "do", "was": "is", "being": "be", "dying": "die"}
_SAME |= {"goes": "go", "going": "go", "using": "use", "used": "use", "uses": "use", "(": ",", ")": ","}
_SAME |= {"were": "is", "did": "do", "died": "die", "dies": "die", "lied": "lied", "lying": "lying"}
_SAME["touched"] = "touched"  # "never touch red" is a warning, and "never touched red" is none
# "Nothing can kill you" is about every mover, even one with a description of its own, unless it has a proviso.
_NO_DANGER = re.compile(
    r"\b(?:nothing (?:here |in this game )?(?:can |will )?(?:kill|hurt|harm)s? you|you can not die)"
    r"(?= ?(?:$|[.?,;\n]|(?:here|in this|so|and|at all)\b))"
)
_PROVISO = re.compile(
    r"\b(but|except|other|apart|besides|until|unless|while|if|when|once|as long|with|after)\b"
)


class Words(NamedTuple):
    text: str  # the sentence as it was written
    stems: list[str]  # with MENTION for each name
    names: list[str]  # of the colours and groups, in order


@functools.lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    if word in _SAME or len(word) < 4:
        return _SAME.get(word, word)
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<=[^su])s$", "", word)
    word = re.sub(r"(?<=...)(?:ing|ed)$", "", word)
    return re.sub(r"(?<=...)e$|(?<=([bdgmnpt]))\1$", "", word)


def words_of(sentence: str, colors: Collection[str] = (), vocabulary: frozenset[str] = frozenset()) -> Words:
    """`colors` adds names to the usual ones. A word outside the `vocabulary` may be taken for a typo."""
    text = plain(sentence)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if not _PROVISO.search(text):
        text = _NO_DANGER.sub(f"{EVERY_MOVER} can not hurt you", text)
    known = COLOR_WORDS.union(colors)
    if vocabulary:
        text = re.sub(
            r"(?<![@\w])[a-z]{3,24}\b",
            lambda word: word[0] if word[0] in known else _spelt(word[0], vocabulary),
            text,
        )
    text = re.sub(
        r"\b(?:(?:any|all|the) )?non (?=(\w+))", lambda m: "anything except " if m[1] in known else m[0], text
    )
    for group, pattern in _GROUP_PATTERNS:
        text = pattern.sub(functools.partial(_group, group, known), text)
    tokens = re.findall(rf"{'|'.join(GROUPS)}|\w+|[,;:=+/().?\n-]", text.rstrip(". \n"))
    stems, names, place = [], [], 0
    while place < len(tokens):
        name, length = _name_at(tokens[place : place + 3], known)
        stems.append(MENTION if name else stem(tokens[place]))
        names += [name] * bool(name)
        place += length
    return Words(sentence, stems, names)


def _group(group: str, known: frozenset[str], match: re.Match[str]) -> str:
    """In "red things that move" or "turn all squares red", the words are no group."""
    before, after = match.string[: match.start()][-30:], match.string[match.end() :][:30]
    beside = before.split(" ")[-2:] + [word.rstrip(".?") for word in after.split(" ")[:2]]
    return match[0] if known.intersection(beside) else group


def _name_at(tokens: list[str], known: frozenset[str]) -> tuple[str, int]:
    first, second = tokens[0], "".join(tokens[1:2])
    if first.startswith("@"):
        return first, 1
    for length in (3, 2):
        if len(tokens) >= length and (joined := "".join(tokens[:length])) in known:
            return joined, length
    if first in SHADES and (plain_name := _name_at([second], known)[0] if second else "") in known:
        return SHADES[first] + plain_name, 2
    if first in ("navy", "lime", "olive", "mint", "steel") and second in ("blue", "green"):
        return first, 2
    for name in (first, first.removesuffix("s"), first.removesuffix("ish")):
        if name in known or re.sub(r"^(light|dark)", "", name) in known:
            return name, 1
    return "", 1


@functools.lru_cache(maxsize=8)
def _stems_in(vocabulary: frozenset[str]) -> frozenset[str]:
    return frozenset(map(stem, vocabulary))


@functools.lru_cache(maxsize=8)
def _by_initial(vocabulary: frozenset[str]) -> dict[str, set[str]]:
    groups: dict[str, set[str]] = {}
    for word in vocabulary - COLOR_WORDS:  # a colour is restored only from `_CORRECTED_TO`
        groups.setdefault(word[0], set()).add(word)
    return groups


@functools.lru_cache(maxsize=20_000)
def _spelt(word: str, vocabulary: frozenset[str]) -> str:
    if stem(word) in _stems_in(vocabulary) or word in SHADES or _name_at([word], COLOR_WORDS)[0]:
        return word
    if len(word) > 3 and (color := correct(word, _CORRECTED_TO)) != word and word not in _NO_COLORS:
        return color
    near = {known for known in _by_initial(vocabulary).get(word[0], ()) if abs(len(known) - len(word)) < 2}
    return correct(word, near)


_CORRECTED_TO = {"light", "dark", "pink", "blue", "gold", "gray"} | {w for w in COLOR_WORDS if len(w) > 4}
_CORRECTED_TO -= {"steel", "coral", "olive", "peach", "amber", "silver"}
_NO_COLORS = {"greet", "greed", "write", "whine", "blank", "blown", "brawn", "brow", "greek", "gravy", "pin"}

"""From a message to sentences of word stems, with the colours and groups that they name picked out."""

import functools
import re
from collections.abc import Collection
from typing import NamedTuple

from ppl.models.spelling import correct, plain

from .naming import COLOR_WORDS, SHADES

MENTION, UNKNOWN = "<color>", "<unknown>"
GROUPS = MOVING, STILL, OTHERS = "@moving", "@still", "@others"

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
    (OTHERS, rf"(?<!do )(?<!is )(?:anything|everything)|(?:all|any|every)(?: of)?(?: the)? {_THINGS}"),
]
_GROUP_PATTERNS = [(group, re.compile(rf"\b(?:{pattern})\b")) for group, pattern in _GROUP_WORDINGS]
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\x1b\[[\d;]*m", " "),  # colour codes, in text copied from a terminal
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon'?t\b", "will not"),
        (r"\b(do|does|did|is|are|should|must|could|would|was|have)n'?t\b", r"\1 not"),
        (r"'ll\b", " will"),
        (r"'re\b", " are"),
        (r"'ve\b", " have"),
        (r"\bi'm\b", "i am"),
        (r"\b(it|that|there|he)'s\b", r"\1 is"),
        (r"'s\b", ""),
        (r"\bu\b", "you"),
        (r"\bloose\b", "lose"),
        (r"grey", "gray"),
        (r"colour", "color"),
        (r"\bspace ?bar\b", "space"),
        (r"\bgolden\b", "gold"),
        (r"&", " and "),
        (r"(?<=\w)[-_](?=\w)", " "),
        (r"[-=]+>", " = "),
        (r"\s+", " "),
    ]
]
_SAME = {"an": "a", "are": "is", "has": "have", "does": "do", "was": "is", "being": "be", "dying": "die"}
_SAME |= {"goes": "go", "going": "go", "using": "use", "used": "use", "uses": "use", "(": ",", ")": ","}
_SAME["touched"] = "touched"  # "never touch red" is a warning, and "never touched red" is none
_SHORT_BULLETS = re.compile(r":(?:\n[-*•] [\w ]{1,24}$)+", re.M)  # a list that completes its heading
PRONOUNS = frozenset({"they", "them", "it", "these", "those", "he", "him"})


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


def sentences_in(message: str) -> list[str]:
    """A line break ends a sentence, unless the next line goes on in lower case after a long one."""
    message = "\n".join(" ".join(line.split()) for line in message.lstrip("\ufeff").splitlines())
    message = re.sub(r"(?m)(?<=.{49}[\w,])\n+(?=[a-z])", " ", message)
    message = _SHORT_BULLETS.sub(lambda items: re.sub(r"\n.", ",", items[0]).replace(":,", ":", 1), message)
    message = re.sub(r":\n+", ": ", message)
    pieces = re.split(r"(?<=[.!?])(?![.!?\d)\"'])|\n", message)
    return [piece.strip() for piece in pieces if re.search(r"\w", piece)]


def words_of(sentence: str, colors: Collection[str] = (), vocabulary: frozenset[str] = frozenset()) -> Words:
    """`colors` adds names to the usual ones. A word outside the `vocabulary` may be taken for a typo."""
    text = plain(sentence)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    known = COLOR_WORDS.union(colors)
    if vocabulary:
        text = re.sub(
            r"[a-z]{3,}", lambda word: word[0] if word[0] in known else _spelt(word[0], vocabulary), text
        )
    text = re.sub(
        r"\b(?:(?:any|all|the) )?non (?=(\w+))", lambda m: "anything except " if m[1] in known else m[0], text
    )
    for group, pattern in _GROUP_PATTERNS:
        text = pattern.sub(functools.partial(_group, group, known), text)
    tokens = re.findall(r"@(?:moving|still|others)|\w+|[,;:=+/()-]", text)
    stems, names = [], []
    while tokens:
        name, length = _name_at(tokens, known)
        stems.append(MENTION if name else stem(tokens[0]))
        names += [name] * bool(name)
        del tokens[:length]
    return Words(sentence, stems, names)


def _group(group: str, known: frozenset[str], match: re.Match[str]) -> str:
    """In "red things that move" or "turn all squares red", the words are no group."""
    beside = match.string[: match.start()].split()[-1:] + match.string[match.end() :].split()[:1]
    return match[0] if any(word.strip(".!") in known for word in beside) else group


def _name_at(tokens: list[str], known: frozenset[str]) -> tuple[str, int]:
    first, second = tokens[0], "".join(tokens[1:2])
    if first.startswith("@"):
        return first, 1
    for length in (3, 2):
        if len(tokens) >= length and (joined := "".join(tokens[:length])) in known:
            return joined, length
    if first in SHADES and second in known:
        return SHADES[first] + second, 2
    if first in ("navy", "lime", "olive", "mint", "steel") and second in ("blue", "green"):
        return first, 2
    for name in (first, first.removesuffix("s"), first.removesuffix("ish")):
        if name in known or re.sub(r"^(light|dark)", "", name) in known:
            return name, 1
    return "", 1


@functools.lru_cache(maxsize=8)
def _by_initial(vocabulary: frozenset[str]) -> dict[str, set[str]]:
    groups: dict[str, set[str]] = {}
    for word in vocabulary:
        groups.setdefault(word[0], set()).add(word)
    return groups


@functools.lru_cache(maxsize=20_000)
def _spelt(word: str, vocabulary: frozenset[str]) -> str:
    if stem(word) in vocabulary or word in vocabulary or _name_at([word], COLOR_WORDS)[0]:
        return word
    if len(word) > 3 and (color := correct(word, _CORRECTED_TO)) != word and word not in _NO_COLORS:
        return color
    near = {known for known in _by_initial(vocabulary).get(word[0], ()) if abs(len(known) - len(word)) < 2}
    return correct(word, near)


_CORRECTED_TO = {"light", "dark", "pink", "blue", "gold", "gray"} | {w for w in COLOR_WORDS if len(w) > 4}
_CORRECTED_TO -= {"steel", "coral", "olive", "peach", "amber", "silver"}
_NO_COLORS = {"greet", "greed", "write", "whine", "blank", "blown", "brawn", "brow", "greek", "gravy", "pin"}

"""Cautious typo correction for readers with a small vocabulary."""

import re
import unicodedata
from collections.abc import Collection

NUMBER_WORDS = {
    word: number
    for number, word in enumerate(
        re.findall(
            r"\w+",
            """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
            fifteen sixteen seventeen eighteen nineteen twenty""",
        )
    )
}

# Real words that lie one slip from a word that matters.
_NOT_TYPOS = re.compile(
    r"black|stick|stuck|shirt|shot|sort|tail|toll|pill|pie|pies|piled|rid|reed|read|ready|rod|dawn|drown|"
    r"don|own|wet|wrest|eat|fur|for|flour|tree|there|threw|sever|lest|let|felt|mist|moist|must|towel|"
    r"man|nose|note|nope|neat|nearly|clock|lock|edgy|ledge|hall|slide|bath|booth|dow|rights|eighty|sixty|"
    r"sixth|seventh|eighth|tenth|ninety|seventy|fourth|fiver|tone|once|yell|shout|sooth|nor|stark|blacks|"
    r"where|third|while|white|green|brown|tables|fewest|almost"
)


def plain(text: str) -> str:
    """Lower case, with typographic quotes and dashes as their keyboard forms."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return text.translate({0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0x2013: " - ", 0x2014: " - "})


def correct(word: str, vocabulary: Collection[str]) -> str:
    """The only word of the vocabulary that is one slip of the fingers away, or else `word` itself."""
    if word in vocabulary or len(word) < 3 or not word.isalpha() or _NOT_TYPOS.fullmatch(word):
        return word
    near = [known for known in vocabulary if known[0] == word[0] and abs(len(known) - len(word)) < 2]
    for slip in (_swapped, _added_or_dropped, _mistyped):
        found = {known for known in near if slip(word, known)}
        if found:
            return found.pop() if len(found) == 1 else word
    return word


def _swapped(word: str, known: str) -> bool:
    return any(word[:i] + word[i + 1] + word[i] + word[i + 2 :] == known for i in range(len(word) - 1))


def _added_or_dropped(word: str, known: str) -> bool:
    short, long = sorted((word, known), key=len)
    return len(long) > 3 and any(long[:i] + long[i + 1 :] == short for i in range(len(long)))


def _mistyped(word: str, known: str) -> bool:
    # Among short words, one wrong letter usually makes another real word.
    return len(word) == len(known) > 4 and sum(a != b for a, b in zip(word, known, strict=True)) == 1

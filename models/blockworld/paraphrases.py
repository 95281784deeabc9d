"""Rewritings of a description into words that the grammar has."""

from typing import Any

from ppl.models.blockworld.lexicon import BLOCK, BLOCKS, NUMBER, STACKS

REWRITES = [
    (r"\bwon'?t\b", "will not"),
    (r"\bcan'?t\b|\bcannot\b", "can not"),
    (r"\b(is|are|was|were|do|does|did|has|have|could)n'?t\b", r"\1 not"),
    (r"\b(there|that|it|here|what|\w+thing|side|edge|middle|one)'s\b|\b(there)s\b", r"\1\2 is"),
    (r"\bthre(?= (is|are)\b)", "there"),
    (r"\bthre\b", "three"),
    (r"'s got\b", " has"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'ll\b", " will"),
    (r"'d\b", " would"),
    (r"\b(\d+)x\b", r"\1"),
    (r"(?<=[a-z]) ?\+", " and "),
    (r"'m\b", " am"),
    (r"\btable's (left |right )?(\w+)", r"\1\2"),
    (r"(?<=\d)-(?=\d)", " to "),
    (r"(?<=\w)-(?=\w)|[\"*]", " "),
    (r"\s*\n\s*", " ; "),
]
_COLOUR = "(?:red|yellow)"
_AMOUNT = f"(?:(?:at least|at most|exactly|about|just|only) )?(?:{NUMBER}|none|several|many|lots|a few)"
_REGION = r"(?:far |very )?(?:left|right|middle|cent(?:er|re))(?: hand)?(?: side| edge| end| half)?"
_CLAUSE_START = r"(?:^|(?<=[.,;] ))"
_CLAUSE_END = r"(?= [.,;)]|$| and\b| but\b)"
SYNONYMS: list[tuple[str, Any]] = [
    # Notes: "red stacks: 3", "yellow: 5 blocks", "one tall stack, left edge".
    (
        rf"{_CLAUSE_START}((?:(?:tall|short|red|yellow) )*(?:{STACKS}|{BLOCKS}|{_COLOUR}s?)) [:=-] ({_AMOUNT})"
        rf"( (?:{STACKS}|{BLOCKS}|{BLOCK}))?(?= [.,;]|$)",
        r"there are \2 \1\3",
    ),
    (rf"\b({STACKS}|{BLOCKS}|{BLOCK}) [,(-] ({_REGION})(?: \))?(?= [.;]|$)", r"\1 on the \2"),
    (
        rf"\b({STACKS}) (?:that (?:is|are) )?(?:made|built|composed|consisting|formed)(?: up| entirely| only| "
        r"purely| solely)? (?:of|from|out of)\b",
        r"\1 of",
    ),
    (r"\b(made|built|composed|consists?) (?:up )?(?:entirely|only|purely|solely|completely) of\b", r"\1 of"),
    (
        rf"\b({NUMBER}) ({_COLOUR} )?({BLOCKS}) (?:stacked |piled )?(?:up )?in(?:to)? (?:a single|one|a) "
        rf"((?:tall |short )?(?:{STACKS}))",
        r"a \4 of \1 \2\3",
    ),
    (rf"\b({STACKS}) of (\w+ (?:{_COLOUR} )?(?:{BLOCKS}) ?|(?:{NUMBER}) )(?:each|apiece)\b", r"\1 of \2"),
    (rf"\ba (?:row|line|group|cluster|set|collection|series|total) of (?=(?:{NUMBER})\b)", ""),
    (r"\ba (?:mix|mixture|combination|variety|assortment) of (?:both )?(?=\w+ (?:\w+ )?and\b)", ""),
    (rf"\bboth (?=(?:tall|short) and (?:tall|short|{_COLOUR})\b|{_COLOUR} and (?:tall|short)\b)", ""),
    (r"\b(?:rather than|instead of)(?= (?:red|yellow|tall|short|on|in|at)\b)", ", not"),
    (r"\bthere (is|are) this (?:one )?", r"there \1 a "),
    (
        rf"\b(?:it is|the ({STACKS}|{BLOCKS}) are) half ({_COLOUR}) (?:, |and |, and )half (?!\2){_COLOUR}\b",
        lambda m: f"half of the {m[1] or 'blocks'} are {m[2]}",
    ),
    (
        rf"\b({STACKS}) (?:that|which) (?:has|have|contains?|holds?)(?= (?:\w+ ){{1,3}}(?:{BLOCKS})\b)",
        r"\1 with",
    ),
    (
        rf"\b({STACKS}|one) has (more|fewer) (?:{BLOCKS}) than(?= the \w+ (?:{STACKS}|one)\b)",
        lambda m: f"{m[1]} is {'taller' if m[2] == 'more' else 'shorter'} than",
    ),
    (rf"\b({NUMBER}) out of (?=(?:{NUMBER})\b)", r"\1 of the "),
    (r"\bthe (taller|shorter) of the two\b(?! \w+s\b)", r"the \1 one"),
    (
        r"\bneither (?=(?:(?:tall|short|red|yellow) )*(?:\w+s) (?:[\w ]{1,30} )?nor\b)(?!sides|edges|ends)",
        "no ",
    ),
    (r"\b(is|are) dominated by\b", r"\1 mostly"),
    (r"\b(is|are) (?:of )?different (?:colours|colors)\b", r"\1 not the same colour"),
    (rf"\b({_COLOUR}) is the (?:more|most) (?:common|frequent) colou?r\b", r"\1 dominates"),
    (rf"\bthe (?:(?:more|most) (?:common|frequent)|dominant|main) colou?r is ({_COLOUR})\b", r"\1 dominates"),
    (rf"\b({_COLOUR}) is the (?:dominant|main|majority) colou?r\b", r"\1 dominates"),
    (r"\bof what is\b", "of the things"),
    (r"\b(is|are) (?:split|divided|shared) between the (?:two )?(edges|ends|sides)\b", r"\1 on both \2"),
    (
        rf"\bonly (the {_REGION}) (?:has|holds|contains) (?:any )?([a-z ]+?){_CLAUSE_END}",
        r"\2 are only on \1",
    ),
    (rf"\b({STACKS}|{BLOCKS}) (?:only|exclusively) (?=(?:on|in|at|near) the\b)", r"\1 are only "),
    (
        r"\b(stack|tower|pile|column|one) (?:(?:closest|nearest) to|(?:furthest|"
        r"farthest)(?: to)?)(?: the)? (left|right)"
        r"(?: edge| end| side)?\b",
        r"\2most \1",
    ),
    (
        r"\bthe (tallest|shortest|highest|biggest|smallest|leftmost|rightmost) of (?:which|them|these|those)\b"
        rf"(?! (?:{STACKS}))",
        r"the \1 one",
    ),
    (r"\b(?:wherever|whenever) there is a ([\w ]{1,30}?)(?: ,)? it is\b", r"any \1 is"),
    (rf"\b({NUMBER}|a few|several|some) of (?:{_COLOUR})(?! \w)", lambda m: m[0].replace(" of ", " ")),
    (rf"\b({STACKS}) (?:towers?|stands?|sits?) (?:over|above)\b", r"\1 is taller than"),
    (r"(?<!is )(?<!are )\b(dwarfs?|overshadows?|looms? (?:over|above))\b", "is taller than"),
    (r"\b(to|on) its (left|right)\b(?! (side|edge))", r"\2 of it"),
    (r"\b(nearby|close by|alongside)\b(?! (the|it|them|a|an)\b)", "near it"),
    (r"\b(side by side|close together)\b", "near each other"),
    (r"\ball (that )?(i|you|we) (can |will )?(see|have|find|get) (is|are)\b", "there is nothing but"),
    (r"\bif (a|any) (\w+) is (.+?)(?: ,)?(?: then)? it is\b", r"any \2 that is \3 is"),
    (r"\b(is|are) surrounded by ([^,.;]+)", r"has \2 near it "),
    (r"\b(is|are) (confined|limited|restricted) to\b|\b(keeps?|sticks?) to\b", "are only on"),
    (r"\b(hugging|occupying|lining|guarding)(?= (the|each|both) )", "at"),
    (
        r"\bnowhere (to be (seen|found)|in sight)\b|\b(absent|missing)( from the table)?(?! from)\b",
        "not present",
    ),
    (r"\b(absent|missing) from\b", "not on"),
    (r"\bthe (?:two )?(ends|edges|sides)(?: of the table)? (?:each|both)\b", r"each \1"),
    (r"(?<=is |re )(on|at) neither\b", r"not \1 either"),
    (r"\bneither (?:of the )?(sides?|edges?|ends?)\b", r"neither each \1"),
    (r"\b(?:is|are) (?:(?:crowded|packed|loaded|crammed|teeming) with|full of)\b", "has many"),
    (r"\b(the other) half\b", r"\1 ones"),
    (
        rf"\b({STACKS}) (?:with|containing|holding) (?:both )?"
        rf"(?=[a-z ]{{3,16}} (?:{BLOCKS})(?: in it)?{_CLAUSE_END})(?={_COLOUR})",
        r"\1 of ",
    ),
    (r"\bthere r\b", "there are"),
    (r"\b(borders?|neighbou?rs?|adjoins?)(?= (a|an|the|it|one) )", "stand near"),
    (r"\b(anywhere|everywhere|nowhere) but (?:on |in |at )?", r"\1 except on "),
    (r"\b(more|fewer) of the\b", r"\1"),
    (r"\bno shortage of\b", "plenty of"),
    (r"\bthe (?:second|third|fourth|fifth|last)(?: one)?(?= (is|sits|stands|on|in|at)\b)", "the other one"),
    (r"\b(red|yellow) is the only colou?r\b", r"there is only \1"),
    (r"\b(is|are) (all )?in(?= (?:one|two|three|four|a)\b[\w ]*(stack|tower|pile|column))", "form"),
    (r"\b((?:on|in|at) the \w+(?: side| edge)?) (?:only|alone)(?= [.,;]|$)", r"only \1"),
    (r"\b(every|any|no|some)thing (red|yellow|tall|short)\b", r"\1 \2 things"),
    (r"\beverything\b", "all things"),
    (r"\banything\b", "any things"),
    (r"\bwhat(ever)? is\b", "any things that are"),
    (r"\bthe rest of the\b(?! table)", "the other"),
    (r"\bsomething\b", "some things"),
    (r"\bnothing\b(?! (but|except|other than|else|more|near)\b)|\bnothing(?= near\b)", "no things"),
]

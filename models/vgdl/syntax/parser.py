"""From the text of a rule file and its levels to a `Game`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ppl.errors import InputError

from .colors import make_distinct
from .game import (
    AVATARS,
    DEFAULT_AMOUNTS,
    EDGE,
    MAX_ENDINGS,
    MAX_RESOURCES,
    MAX_RULES,
    MAX_SPRITES,
    MAX_TYPES,
    NEEDS_PARTNER,
    RESOURCE_EFFECTS,
    Class,
    Effect,
    Ending,
    Game,
    Rule,
    SpriteType,
)
from .levels import Rows, parse_level
from .lines import Line, Value, significant_lines, suggestion
from .sprite_set import SpriteSet

SECTIONS = ("SpriteSet", "LevelMapping", "InteractionSet", "TerminationSet")
MAX_MAPPINGS = 1000

_EFFECTS = {**Effect.__members__, "noInteraction": Effect.nothing, "changeScore": Effect.nothing}
_RULE_KEYS = ("scoreChange", "stype", "resource", "value", "limit")
_ENDING_KEYS = ("stype", "limit", "win", "scoreChange", "bonus", *(f"stype{n}" for n in range(1, 33)))
_ENDINGS = {name: name for name in ("SpriteCounter", "MultiSpriteCounter", "Timeout")}


def parse_game(text: str, levels: Sequence[str] = (), name: str = "game", folder: str = "") -> Game:
    """Read a game from the texts of its files. Errors and warnings name `NAME.txt` and `NAME_lvlN.txt`."""
    source = f"{folder}{name}.txt"
    level_sources = [f"{folder}{name}_lvl{n}.txt" for n in range(len(levels))]
    warnings: list[str] = []
    sections = _split_sections(significant_lines(text, source), source)
    mapped = {line.text[0] for line in sections["LevelMapping"]}
    grids = [parse_level(*level, mapped) for level in zip(levels, level_sources, strict=True)]

    sprites = SpriteSet(sections["SpriteSet"], warnings)
    sprites.note_offspring()
    used = {char for rows in grids for _, row in rows for char in row}
    mapping = _read_mapping(sections["LevelMapping"], sprites, used, source, warnings)
    written = [_read_rule(line, sprites, warnings) for line in sections["InteractionSet"]]
    if (
        "#" in used
        and "#" not in mapping
        and "wall" in {*sprites.declared, *(n for w in written for n in w[1])}
    ):
        mapping["#"] = (sprites.create(Line(source, 1, 0, ""), "wall"),)
    rules = _expand_rules(written, sprites)
    endings = [_read_ending(line, sprites, warnings) for line in sections["TerminationSet"]]

    types = sprites.types()
    if not any(sprite.cls in AVATARS for sprite in types):
        classes = ", ".join(cls.name for cls in AVATARS)
        raise InputError(f"{source}:1: the game has no avatar; give one type one of the classes {classes}")
    floors = _floors(types, rules, endings, mapping, grids)
    types = [sprite for sprite in types if sprite.name not in floors]
    mapping = {char: tuple(n for n in names if n not in floors) for char, names in mapping.items()}
    _check_limits(types, sections["TerminationSet"], sprites)
    colors = make_distinct([sprite.color for sprite in types])
    types = [replace(sprite, color=color) for sprite, color in zip(types, colors, strict=True)]
    avatars = {sprite.name for sprite in types if sprite.cls in AVATARS}
    for rows, level_source in zip(grids, level_sources, strict=True):
        _check_level(rows, level_source, mapping, avatars, warnings)

    mapping = {char: names for char, names in mapping.items() if names}
    return Game(
        name,
        tuple(types),
        tuple(rules),
        tuple(endings),
        tuple(mapping.items()),
        tuple(_with_plain_floor(rows, mapping) for rows in grids),
        tuple(dict.fromkeys(warnings)),
    )


def _split_sections(lines: list[Line], source: str) -> dict[str, list[Line]]:
    if not lines:
        raise InputError(f"{source}:1: the file is empty; a game begins with 'BasicGame'")
    lines[0].choose("first word", lines[0].text.split()[0], {"BasicGame": None})
    sections: dict[str, list[Line]] = {name: [] for name in SECTIONS}
    current = None
    for line in lines[1:]:
        if line.text.isalnum() and not any(line.text.lower() == name.lower() for name in _ENDINGS):
            current = line.choose("section", line.text, sections)
        elif current is None:
            raise line.error(f"expected a section: {', '.join(SECTIONS)}")
        else:
            current.append(line)
    return sections


def _read_mapping(
    lines: list[Line], sprites: SpriteSet, used: set[str], source: str, warnings: list[str]
) -> dict[str, tuple[str, ...]]:
    mapping: dict[str, tuple[str, ...]] = {}
    if len(lines) > MAX_MAPPINGS:
        raise lines[MAX_MAPPINGS].error(f"more lines in the LevelMapping than the limit of {MAX_MAPPINGS:,}")
    for line in lines:
        char, rest = line.sides("character > type ...")
        names = tuple(rest.split())
        if len(char) != 1 or not names:
            raise line.error("expected one character, '>', and the types that it creates")
        if mapping.get(char, names) != names:
            raise line.error(f"{char!r} is mapped twice")
        missing = [name for name in names if name not in sprites.declared and name != "wall"]
        if missing and char not in used:
            hint = suggestion(missing[0], sprites.declared)
            warnings.append(line.says(f"{missing[0]!r} is not declared, but no level uses {char!r}{hint}"))
        else:
            mapping[char] = tuple(sprites.create(line, name) for name in names)
    for char, default in (("A", sprites.default_avatar()), ("w", "wall")):
        if char in used and char not in mapping and default:
            mapping[char] = (sprites.create(Line(source, 1, 0, ""), default),)
    return mapping


def _warn_unused(values: dict[str, Value], what: str, warnings: list[str]) -> None:
    warnings.extend(value.line.says(f"{key} has no effect on {what}") for key, value in values.items())


def _required(line: Line, values: dict[str, Value], key: str, what: str) -> Value:
    if key not in values:
        raise line.error(f"{what} needs {key}=...")
    return values.pop(key)


def _read_rule(line: Line, sprites: SpriteSet, warnings: list[str]) -> tuple[Line, list[str], Rule]:
    """The line's type names, and a rule that lacks them: a parent stands for types that later lines create."""
    left, right = line.sides("actor partner > effect")
    names = [EDGE if name.upper() == EDGE else name for name in left.split()]
    if len(names) < 2 or not right:
        raise line.error("expected 'actor partner > effect'")
    word = right.split()[0]
    effect = line.choose("effect", word, _EFFECTS)
    values = line.call(right, _RULE_KEYS)[1]
    score = values.pop("scoreChange").integer() if "scoreChange" in values else 0
    target, amount = None, DEFAULT_AMOUNTS.get(effect, 0)
    if word.lower() == "changescore":
        score += _required(line, values, "value", word).integer()
    elif effect == Effect.transformTo:
        target = sprites.create(line, _required(line, values, "stype", word).text)
    elif effect in RESOURCE_EFFECTS:
        target = sprites.create(line, _required(line, values, "resource", word).text)
        if sprites.declared[target].cls != Class.ResourcePack:
            raise line.error(f"the resource {target!r} must be a ResourcePack")
        key = "limit" if effect == Effect.killIfHasLess else "value"
        amount = values.pop(key).integer() if key in values else amount
    _warn_unused(values, word, warnings)
    return line, names, Rule("", "", effect, target, amount, score)


def _expand_rules(written: list[tuple[Line, list[str], Rule]], sprites: SpriteSet) -> list[Rule]:
    rules, families = [], {EDGE: [EDGE]}
    for line, (first, *others), rule in written:
        families |= {name: sprites.family(line, name) for name in (first, *others) if name not in families}
        for other in others:
            actor, partner = (other, first) if first == EDGE else (first, other)
            if partner == EDGE and (actor == EDGE or rule.effect in NEEDS_PARTNER):
                raise line.error(f"{rule.effect.name} needs a sprite where this line has {EDGE}")
            actors, partners = families[actor], families[partner]
            for name in partners if rule.effect == Effect.teleportToExit else ():
                if sprites.declared[name].cls != Class.Portal:
                    raise line.error(f"teleportToExit needs a Portal as partner, and {name!r} is not one")
            if rule.effect != Effect.nothing or rule.score:
                rules += [replace(rule, actor=a, partner=b) for a in actors for b in partners]
            if len(rules) > MAX_RULES:
                raise line.error(f"more rules than the limit of {MAX_RULES:,}")
    return rules


def _read_ending(line: Line, sprites: SpriteSet, warnings: list[str]) -> Ending:
    kind = line.choose("termination", line.text.split()[0], _ENDINGS)
    values = line.call(line.text, _ENDING_KEYS)[1]
    if kind == "Timeout":
        counted, limit = [], _required(line, values, "limit", kind).integer(0)
    else:
        keys = [key for key in values if re.fullmatch(r"stype\d*", key)] or ["stype"]
        counted = [_required(line, values, key, kind).text for key in keys]
        limit = values.pop("limit").integer(0) if "limit" in values else 0
    win = values.pop("win").flag() if "win" in values else kind != "Timeout"
    score = sum(values.pop(key).integer() for key in ("scoreChange", "bonus") if key in values)
    _warn_unused(values, kind, warnings)
    types = tuple(dict.fromkeys(kin for name in counted for kin in sprites.family(line, name)))
    # Counts are never negative, so at a limit of 0 the two counters mean the same.
    return Ending(types, limit, win, exactly=kind == "MultiSpriteCounter" and limit > 0, score=score)


def _floors(
    types: list[SpriteType],
    rules: list[Rule],
    endings: list[Ending],
    mapping: dict[str, tuple[str, ...]],
    grids: list[Rows],
) -> set[str]:
    """Backgrounds, which are left out: types that nothing mentions, named `floor` or mostly covering levels."""
    mentioned = {name for rule in rules for name in (rule.actor, rule.partner, rule.target)}
    mentioned |= {name for ending in endings for name in ending.types} | {sprite.stype for sprite in types}
    cells = Counter(char for rows in grids for _, row in rows for char in row)
    covered: Counter[str] = Counter()
    for char, names in mapping.items():
        covered.update(dict.fromkeys(names, cells[char]))
    return {
        sprite.name
        for sprite in types
        if sprite.cls == Class.Immovable and sprite.name not in mentioned
        if sprite.name == "floor" or 2 * covered[sprite.name] > cells.total()
    }


def _check_limits(types: list[SpriteType], ending_lines: list[Line], sprites: SpriteSet) -> None:
    resources = [sprite for sprite in types if sprite.cls == Class.ResourcePack]
    for what, group, limit in (("types", types, MAX_TYPES), ("resources", resources, MAX_RESOURCES)):
        if len(group) > limit:
            raise sprites.declared[group[limit].name].line.error(f"more {what} than the limit of {limit}")
    if len(ending_lines) > MAX_ENDINGS:
        raise ending_lines[MAX_ENDINGS].error(f"more terminations than the limit of {MAX_ENDINGS}")


def _check_level(
    rows: Rows, source: str, mapping: dict[str, tuple[str, ...]], avatars: set[str], warnings: list[str]
) -> None:
    unmapped, num_sprites, num_avatars = set(". "), 0, 0
    for number, row in rows:
        if "#" in row and "#" not in mapping:
            raise InputError(
                f"{source}:{number}: '#' is not in the LevelMapping, and the game has no type 'wall';"
                " add a line such as '# > rock'"
            )
        for char in row:
            if char not in mapping and char not in unmapped:
                unmapped.add(char)
                warnings.append(f"{source}:{number}: {char!r} is not in the LevelMapping, so it is floor")
            num_sprites += len(mapping.get(char, ()))
            num_avatars += sum(name in avatars for name in mapping.get(char, ()))
        if num_avatars > 1:
            raise InputError(f"{source}:{number}: a second avatar; a level has exactly one")
        if num_sprites > MAX_SPRITES:
            raise InputError(f"{source}:{number}: more sprites than the limit of {MAX_SPRITES:,}")
    if not num_avatars:
        raise InputError(f"{source}:1: the level has no avatar")


def _with_plain_floor(rows: Rows, mapping: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Write every empty cell with one visible character, which survives any editor."""
    floor = next(char for char in map(chr, range(ord("."), 0x3000)) if char not in mapping and char.strip())
    return tuple("".join(char if char in mapping else floor for char in row) for _, row in rows)

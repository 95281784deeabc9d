"""From the text of a rule file and its levels to a `Game`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ppl.errors import InputError

from ..rules.catalogue import records_of
from ..rules.classes import IMMOVABLE
from ..rules.parameters import Form
from ..rules.records import SpriteClass
from .colors import make_distinct
from .drafts import Draft, dialect_of
from .game import EDGE, MAX_ENDINGS, MAX_SPRITES, MAX_TYPES, Ending, Game, Rule, SpriteType
from .interaction_set import expand_rules, read_ending, read_rules
from .levels import Rows
from .lines import Line, Slips
from .sprite_set import SpriteSet

MAX_MAPPINGS = 1000

Mapping = dict[str, tuple[str, ...]]


def parse_game(
    text: str | Sequence[str],
    levels: Sequence[str] = (),
    name: str = "game",
    folder: str = "",
    *,
    dialect: str | None = None,
) -> Game:
    """Read a game from the texts of its files: one rule file, or a list with one for each level.

    Errors and warnings name `NAME.txt` or `NAME_desc_N.txt`, and `NAME_lvlN.txt`.
    """
    sources = [f"{folder}{name}_lvl{n}.txt" for n in range(len(levels))]
    if isinstance(text, str):
        drafts = [Draft(text, f"{folder}{name}.txt", levels, sources)]
    elif len(text) != len(levels) or not levels:
        raise InputError(f"{folder}{name}: there are {len(text)} rule files for {len(levels)} levels")
    else:
        drafts = [
            Draft(t, f"{folder}{name}_desc_{n}.txt", [levels[n]], [sources[n]]) for n, t in enumerate(text)
        ]
    slips = Slips(dialect_of(drafts, dialect))
    games = [_read(draft, name, slips) for draft in drafts]
    return replace(
        games[0],
        levels=tuple(level for game in games for level in game.levels),
        warnings=slips.summary(),
        by_level=() if isinstance(text, str) else tuple(replace(game, levels=()) for game in games),
    )


def _read(draft: Draft, name: str, slips: Slips) -> Game:
    sections, source, dialect = draft.sections, draft.source, slips.dialect
    sprites = SpriteSet(sections["SpriteSet"], source, slips)
    mapping = _read_mapping(draft, sprites, slips)
    written = read_rules(sections["InteractionSet"], sprites, slips)
    named = {*sprites.declared, *(name for rule in written for name in rule.names)}
    if "#" in draft.used and "#" not in mapping and "wall" in named:
        mapping["#"] = (sprites.create(Line(source, 1, 0, ""), "wall"),)
    rules = expand_rules(written, sprites, slips)
    if len(sections["TerminationSet"]) > MAX_ENDINGS:
        raise sections["TerminationSet"][MAX_ENDINGS].error(
            f"more terminations than the limit of {MAX_ENDINGS}"
        )
    endings = [read_ending(line, sprites, slips) for line in sections["TerminationSet"]]

    types = sprites.types()
    floors = set() if dialect.rounds else _floors(types, rules, endings, mapping, draft.grids)
    types = [sprite for sprite in types if sprite.name not in floors]
    if len(types) > MAX_TYPES:
        raise sprites.declared[types[MAX_TYPES].name].line.error(f"more types than the limit of {MAX_TYPES}")
    colors = make_distinct([sprite.color for sprite in types])
    types = [replace(sprite, color=color) for sprite, color in zip(types, colors, strict=True)]
    mapping = {char: tuple(n for n in names if n not in floors) for char, names in mapping.items()}
    game = Game(name, tuple(types), tuple(rules), tuple(endings), dialect=dialect.name)
    for present in _reachable(game, {name for char in draft.used for name in mapping.get(char, ())}):
        if present in sprites.unplayable:
            raise sprites.unplayable[present]
    if not game.avatars:
        classes = ", ".join(name for name, cls in records_of(SpriteClass, dialect).items() if cls.keys)
        raise InputError(f"{source}:1: the game has no avatar; give one type one of the classes {classes}")
    for rows, level_source in zip(draft.grids, draft.level_sources, strict=True):
        _check_level(rows, level_source, mapping, set(game.avatars), slips.warnings)
    mapping = {char: names for char, names in mapping.items() if names}
    levels = tuple(_with_plain_floor(rows, mapping) for rows in draft.grids)
    return replace(game, mapping=tuple(mapping.items()), levels=levels)


def _read_mapping(draft: Draft, sprites: SpriteSet, slips: Slips) -> Mapping:
    lines, chosen = draft.sections["LevelMapping"], dict[str, tuple[Line, tuple[str, ...]]]()
    if len(lines) > MAX_MAPPINGS:
        raise lines[MAX_MAPPINGS].error(f"more lines in the LevelMapping than the limit of {MAX_MAPPINGS:,}")
    for line in lines:
        char, rest = line.sides("character > type ...")
        names = tuple(rest.split())
        if len(char) != 1 or not names:
            raise line.error("expected one character, '>', and the types that it creates")
        if char in chosen and chosen[char][1] != names:
            slips.forgive(line.error(f"{char!r} is mapped twice"), "the last counts")
        chosen[char] = line, names
    for char, default in (("A", sprites.default_avatar()), ("w", "wall")):
        if char in draft.used and char not in chosen and default:
            chosen[char] = Line(draft.source, 1, 0, ""), (default,)
    mapping: Mapping = {}
    for char, (line, names) in chosen.items():
        try:
            mapping[char] = tuple(sprites.create(line, name) for name in names)
        except InputError as error:
            if char in draft.used:
                raise
            slips.warnings.append(f"{error} (harmless, as no level uses {char!r})")
    return mapping


def _reachable(game: Game, placed: set[str]) -> list[str]:
    """The types that are placed, and those that they can lead to."""
    made = {game[name].stype for name in placed if game.class_of(name).parameter(Form.CHILD)}
    made |= {rule.product for rule in game.rules if rule.actor in placed and rule.partner in {*placed, EDGE}}
    more = {name for name in made if name} - placed
    return _reachable(game, placed | more) if more else sorted(placed)


def _floors(
    types: list[SpriteType],
    rules: list[Rule],
    endings: list[Ending],
    mapping: Mapping,
    grids: list[Rows],
) -> set[str]:
    """Backgrounds, which are left out: types that nothing mentions, named `floor` or mostly covering levels."""
    mentioned = {name for rule in rules for name in (rule.actor, rule.partner, rule.product)}
    mentioned |= {name for ending in endings for name in ending.types} | {sprite.stype for sprite in types}
    cells = Counter(char for rows in grids for _, row in rows for char in row)
    covered: Counter[str] = Counter()
    for char, names in mapping.items():
        covered.update(dict.fromkeys(names, cells[char]))
    return {
        sprite.name
        for sprite in types
        if sprite.cls == IMMOVABLE.name and sprite.name not in mentioned
        if sprite.name == "floor" or 2 * covered[sprite.name] > cells.total()
    }


def _check_level(rows: Rows, source: str, mapping: Mapping, avatars: set[str], warnings: list[str]) -> None:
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


def _with_plain_floor(rows: Rows, mapping: Mapping) -> tuple[str, ...]:
    """Write every empty cell with one visible character, which survives any editor."""
    floor = next(char for char in map(chr, range(ord("."), 0x3000)) if char not in mapping and char.strip())
    return tuple("".join(char if char in mapping else floor for char in row) for _, row in rows)

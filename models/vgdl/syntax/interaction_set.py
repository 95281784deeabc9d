"""Reading the InteractionSet and the TerminationSet."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from ppl.errors import InputError

from ..rules.catalogue import records_of
from ..rules.dialects import Stage
from ..rules.effects import NOTHING
from ..rules.parameters import SCORE, Form
from ..rules.records import Effect, Termination
from .game import EDGE, MAX_RULES, MAX_TYPES, Ending, Rule, counter, points
from .lines import Line, Slips, Value
from .sprite_set import SpriteSet

_ENDING_KEYS = ("stype", "limit", "win", "scoreChange", "bonus", *(f"stype{n + 1}" for n in range(MAX_TYPES)))


class Written(NamedTuple):
    """A line, before its names are expanded: a parent stands for types that later lines create."""

    line: Line
    names: list[str]
    effect: Effect
    fields: dict[str, Any] | None  # None if it names a type that it cannot use


def read_rules(lines: list[Line], sprites: SpriteSet, slips: Slips) -> list[Written]:
    written = []
    for line in lines:
        if ">" in line.text[1:]:
            written.append(_read_rule(line, sprites, slips))
        else:
            slips.forgive(line.error("expected 'actor partner > effect', but there is no '>'"), "dropped")
    return written


def _read_rule(line: Line, sprites: SpriteSet, slips: Slips) -> Written:
    left, right = line.sides("actor partner > effect")
    names = [EDGE if name.upper() == EDGE else name for name in left.split()]
    if len(names) < 2 or not right:
        raise line.error("expected 'actor partner > effect'")
    effects = records_of(Effect, slips.dialect)
    effect = line.choose("effect", right.split()[0], effects | {"noInteraction": effects[NOTHING.name]})
    keys = [parameter.key for record in effects.values() for parameter in (SCORE, *record.parameters)]
    values, fields = line.values(right, keys, slips), dict[str, Any]()
    for parameter in (SCORE, *effect.parameters):
        value = parameter.default
        if parameter.key in values or value is None:
            value = _required(line, values, parameter.key, effect.name).read_as(parameter.form, slips.dialect)
        fields[parameter.field] = points(fields["score"] + value) if parameter.field in fields else value
    _warn_unused(values, effect.name, slips)
    try:
        for parameter in (p for p in effect.parameters if p.form in (Form.CHILD, Form.RESOURCE)):
            sprites.create(line, fields[parameter.field])
    except InputError as error:
        slips.forgive(error, "the rule never fires")
        return Written(line, names, effect, None)
    if (resource := fields.get("resource")) and not (
        (cls := sprites.declared[resource].cls) and cls.holdable
    ):
        raise line.error(f"the resource {resource!r} must be a ResourcePack")
    if effect.step is None and not slips.dialect.rounds:  # then all rules that only score are alike
        effect = effects[NOTHING.name]
    return Written(line, names, effect, fields)


def expand_rules(written: list[Written], sprites: SpriteSet, slips: Slips) -> list[Rule]:
    rules: list[Rule] = []
    rounds = slips.dialect.rounds
    for line, (first, *others), effect, fields in written:
        for other in others:
            names = (other, first) if first == EDGE and not rounds else (first, other)
            actors, partners = (_family(line, name, sprites, slips) for name in names)
            if rounds and (fields is None or first == EDGE or not (actors and partners)):
                rules += _mentions(line, names, effect, rules, sprites, slips)
            elif effect.step or rounds or (fields or {}).get("score"):
                _check_partners(line, effect, actors, partners, sprites)
                kept = names if rounds and [*actors, *partners] != list(names) else None
                rules += [
                    Rule(a, b, effect.name, **fields or {}, written=kept) for a in actors for b in partners
                ]
            if len(rules) > MAX_RULES:
                raise line.error(f"more rules than the limit of {MAX_RULES:,}")
    return rules


def _family(line: Line, name: str, sprites: SpriteSet, slips: Slips) -> list[str]:
    try:
        return [EDGE] if name == EDGE else sprites.family(line, name)
    except InputError as error:
        slips.forgive(error, "the rule never fires")
        return []


def _mentions(
    line: Line, names: tuple[str, str], effect: Effect, earlier: list[Rule], sprites: SpriteSet, slips: Slips
) -> list[Rule]:
    """A rule that never fires still fixes its types' lists of sprites, which hides those that later rules create."""
    if names[0] == EDGE and effect.step:
        slips.warnings.append(line.says(f"{EDGE} is the actor, so the rule never fires"))
    effects = records_of(Effect, slips.dialect)
    is_late = effect.stage in slips.dialect.passes[-1]
    if is_late and any(effects[rule.effect].stage is Stage.OTHER for rule in earlier):
        return []
    return [
        Rule(kin, EDGE, NOTHING.name, written=None if kin == name else (name, EDGE))
        for name in names
        if name in sprites.declared
        for kin in sprites.family(line, name)
    ]


def _check_partners(
    line: Line, effect: Effect, actors: list[str], partners: list[str], sprites: SpriteSet
) -> None:
    if partners == [EDGE] and (actors == [EDGE] or effect.needs_partner):
        raise line.error(f"{effect.name} needs a sprite where this line has {EDGE}")
    for name in partners if effect.partner_class else ():
        if not (name != EDGE and (cls := sprites.declared[name].cls) and cls.name == effect.partner_class):
            raise line.error(
                f"{effect.name} needs a {effect.partner_class} as partner, and {name!r} is not one"
            )


def read_ending(line: Line, sprites: SpriteSet, slips: Slips) -> Ending:
    record = line.choose("termination", line.text.split()[0], records_of(Termination, slips.dialect))
    values = line.values(line.text, _ENDING_KEYS, slips)
    if record.counts:
        keys = [key for key in values if re.fullmatch(r"stype\d*", key)] or ["stype"]
        counted = [_required(line, values, key, record.name).text for key in keys]
        limit = values.pop("limit").integer(0) if "limit" in values else 0
    else:
        counted, limit = [], _required(line, values, "limit", record.name).integer(0)
    win = values.pop("win").flag() if "win" in values else record.counts
    score = points(sum(values.pop(key).points() for key in ("scoreChange", "bonus") if key in values))
    _warn_unused(values, record.name, slips)
    types = tuple(dict.fromkeys(kin for name in counted for kin in sprites.family(line, name)))
    if types and not limit and not slips.dialect.sorts_endings:
        return replace(counter(types, win), score=score)
    return Ending(record.name, types, limit, win, score)


def _warn_unused(values: dict[str, Value], what: str, slips: Slips) -> None:
    slips.warnings.extend(value.line.says(f"{key} has no effect on {what}") for key, value in values.items())


def _required(line: Line, values: dict[str, Value], key: str, what: str) -> Value:
    if key not in values:
        raise line.error(f"{what} needs {key}=...")
    return values.pop(key)

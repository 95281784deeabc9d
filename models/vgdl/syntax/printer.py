"""From a `Game` back to text, which parses to the same game."""

from .game import CELL, DEFAULT_AMOUNTS, SPAWNERS, Class, Direction, Effect, Ending, Game, Rule, SpriteType


def format_game(game: Game) -> str:
    """The text of the rule file."""
    sections = {
        "SpriteSet": [_format_type(sprite) for sprite in game.types],
        "LevelMapping": [f"{char} > {' '.join(names)}" for char, names in game.mapping],
        "InteractionSet": [_format_rule(rule) for rule in game.rules],
        "TerminationSet": [_format_ending(ending) for ending in game.endings],
    }
    lines = ["BasicGame"]
    for title, body in sections.items():
        lines += [f"    {title}", *(f"        {line}" for line in body)]
    return "\n".join(lines) + "\n"


def format_level(game: Game, level: int) -> str:
    return "\n".join(game.levels[level]) + "\n"


def _call(head: str, **values: object) -> str:
    return " ".join([head, *(f"{key}={value}" for key, value in values.items() if value is not None)])


def _speed(step: int) -> str:
    # A step is the speed truncated in floating point: 0.29 gives 28, and a speed of 0 means 1.
    return f"{step / CELL:g}" if step and int(step / CELL * CELL) == step else f"{(step + 0.5) / CELL:g}"


def _format_type(sprite: SpriteType) -> str:
    spawns = sprite.cls in SPAWNERS
    return _call(
        f"{sprite.name} > {sprite.cls.name}",
        stype=sprite.stype,
        speed=None if sprite.step == CELL else _speed(sprite.step),
        cooldown=None if sprite.cooldown == int(spawns) else sprite.cooldown,
        spawnCooldown=(
            sprite.spawn_cooldown
            if sprite.cls == Class.Bomber and sprite.spawn_cooldown != sprite.cooldown
            else None
        ),
        orientation=None if sprite.orientation == Direction.RIGHT else sprite.orientation.name,
        prob=None if sprite.prob == 1 else sprite.prob,
        total=sprite.total,
        limit=sprite.limit,
        singleton=sprite.singleton or None,
        fleeing=sprite.fleeing or None,
        img=f"colors/{sprite.color}",
    )


def _format_rule(rule: Rule) -> str:
    values: dict[str, object] = {"stype" if rule.effect == Effect.transformTo else "resource": rule.target}
    if rule.amount != DEFAULT_AMOUNTS.get(rule.effect, 0):
        values["limit" if rule.effect == Effect.killIfHasLess else "value"] = rule.amount
    return _call(
        f"{rule.actor} {rule.partner} > {rule.effect.name}", **values, scoreChange=rule.score or None
    )


def _format_ending(ending: Ending) -> str:
    if not ending.types:
        head = "Timeout"
    elif len(ending.types) == 1 and not ending.exactly:
        head = f"SpriteCounter stype={ending.types[0]}"
    else:
        kind = "MultiSpriteCounter" if ending.exactly or not ending.limit else "SpriteCounter"
        head = _call(kind, **{f"stype{n}": name for n, name in enumerate(ending.types, start=1)})
    return _call(head, limit=ending.limit, win=ending.win, scoreChange=ending.score or None)

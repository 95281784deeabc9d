"""Each line of a game as a plain English sentence."""

from ..syntax.game import AVATARS, CELL, EDGE, Class, Effect, Ending, Game, Rule, SpriteType

_TYPES = {
    Class.Immovable: "{name} stays still",
    Class.Passive: "{name} stays still unless pushed",
    Class.ResourcePack: "{name} is a resource{cap}",
    Class.Portal: "{name} is a portal to {stype}",
    Class.Flicker: "{name} lasts {limit} frames",
    Class.SpawnPoint: "{name} makes {births}",
    Class.Missile: "{name} flies straight{pace}",
    Class.Bomber: "{name} flies straight{pace}, and drops {births}",
    Class.RandomNPC: "{name} wanders{pace}",
    Class.Chaser: "{name} {chases} {stype}{pace}",
    Class.MovingAvatar: "you are {name}, and move with the arrow keys",
    Class.ShootAvatar: "you are {name}, move with the arrow keys, and shoot {stype} ahead",
    Class.FlakAvatar: "you are {name}, move left and right, and shoot {stype}",
}
# In order: between two other things; with the player as actor; with the player as partner.
_EFFECTS = {
    Effect.nothing: ("{actor} can touch {partner}", "you can touch {partner}", "{actor} can touch you"),
    Effect.stepBack: ("{partner} blocks {actor}", "{partner} blocks you", "{actor} blocks you"),
    Effect.bounceForward: ("{partner} pushes {actor}", "{partner} pushes you", "you can push {actor}"),
    Effect.reverseDirection: (
        "{actor} turns back at {partner}",
        "you turn back at {partner}",
        "{actor} turns back at you",
    ),
    Effect.turnAround: (
        "{actor} drops a row and turns back at {partner}",
        "you drop a row at {partner}",
        "{actor} drops a row and turns back at you",
    ),
    Effect.teleportToExit: ("{partner} teleports {actor}", "{partner} teleports you", "you teleport {actor}"),
    Effect.killSprite: (
        "{partner} destroys {actor}",
        "{partner} kills you",
        "{actor} vanishes at your touch",
    ),
    Effect.transformTo: (
        "{partner} turns {actor} into {target}",
        "{partner} turns you into {target}",
        "your touch turns {actor} into {target}",
    ),
    Effect.addResource: (
        "{partner} picks up {actor} and gains {target}",
        "{partner} kills you and gains {target}",
        "you pick up {actor} and gain {target}",
    ),
    Effect.removeResource: (
        "{partner} destroys {actor} at the cost of one {target}",
        "{partner} kills you at the cost of one {target}",
        "your touch destroys {actor} at the cost of one {target}",
    ),
    Effect.killIfHasLess: (
        "{partner} destroys {actor} unless it holds {target}",
        "{partner} kills you unless you hold {target}",
        "your touch destroys {actor} unless it holds {target}",
    ),
}


def describe(line: SpriteType | Rule | Ending, game: Game) -> str:
    """Types are called by their colours, since those are all that a player sees."""
    if isinstance(line, SpriteType):
        text = _describe_type(line, game)
    else:
        text = _describe_rule(line, game) if isinstance(line, Rule) else _describe_ending(line, game)
    return f"{text[0].upper()}{text[1:]}."


def _color(name: str | None, game: Game) -> str:
    return "the edge" if name == EDGE else game[name].color.lower() if name else ""


def _is_player(name: str | None, game: Game) -> bool:
    return name in game.index and game[name or ""].cls in AVATARS


def _describe_type(sprite: SpriteType, game: Game) -> str:
    period = f"every {sprite.cooldown} frames" if sprite.cooldown > 1 else "a frame"
    births = f"{_color(sprite.stype, game)} every {sprite.spawn_cooldown} frames".replace(
        "every 1 frames", "every frame"
    )
    births += f" with probability {sprite.prob:g}" * (sprite.prob < 1) + f", {sprite.total} in all" * bool(
        sprite.total
    )
    return _TYPES[sprite.cls].format(
        name=sprite.color.lower(),
        stype="you" if _is_player(sprite.stype, game) else _color(sprite.stype, game),
        cap=f" (you can hold {sprite.limit})" if sprite.limit else "",
        limit=sprite.limit,
        births=births,
        pace=f", {sprite.step / CELL:g} {'cells' if sprite.step != CELL else 'cell'} {period}",
        chases="flees from" if sprite.fleeing else "chases",
    )


def _describe_rule(rule: Rule, game: Game) -> str:
    voice = 1 if _is_player(rule.actor, game) else 2 if _is_player(rule.partner, game) else 0
    colors = {part: _color(getattr(rule, part), game) for part in ("actor", "partner", "target")}
    points = f" ({rule.score:+} {'point' if abs(rule.score) == 1 else 'points'})" if rule.score else ""
    return _EFFECTS[rule.effect][voice].format(**colors) + points


def _describe_ending(ending: Ending, game: Game) -> str:
    if not ending.types:
        return f"you {'win by lasting' if ending.win else 'lose after'} {ending.limit} frames"
    result = "you win" if ending.win else "you lose"
    if all(_is_player(name, game) for name in ending.types):
        return f"{result} if you die"
    colors = " or ".join(_color(name, game) for name in ending.types)
    return f"{result} when {f'only {ending.limit}' if ending.limit else 'no'} {colors} is left"

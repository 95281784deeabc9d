"""An effect and a sprite class of your own. With arguments, this file is the `ppl` command with those two added."""

import sys

import jax.numpy as jnp

from ppl.models.cli import main
from ppl.models.vgdl import learn, parse_game
from ppl.models.vgdl.rules import Direction, Effect, SpriteClass, Stage, add, parameters


def kill_both(contact):
    contact.actor.kill()
    contact.partner.kill()


add(Effect("killBoth", says="{actor} and {partner} destroy each other", step=kill_both, stage=Stage.KILL))


def circle(sprite):
    @sprite.when(sprite.is_due)
    def _():
        facing = sprite.direction
        sprite.direction = jnp.where(
            facing >= Direction.LEFT, facing - 2, 3 - facing
        )  # a quarter turn clockwise
        sprite.walk(sprite.direction)


add(
    SpriteClass(
        "Circler",
        says="{name} goes round in circles{pace}",
        parameters=(parameters.SPEED, parameters.COOLDOWN, parameters.ORIENTATION),
        move=circle,
    )
)

GAME = """BasicGame dialect=colas
    SpriteSet
        avatar > MovingAvatar color=BLUE
        bucket > Passive color=WHITE
        fire > Immovable color=RED
        moth > Circler cooldown=3 color=GOLD
        wall > Immovable color=GRAY
    LevelMapping
        b > bucket
        f > fire
        m > moth
    InteractionSet
        avatar wall > stepBack
        bucket avatar > bounceForward
        bucket wall > stepBack
        bucket fire > killBoth
    TerminationSet
        SpriteCounter stype=fire win=True
"""
LEVELS = [
    "wwwwwwwwww\nw.....w.mw\nw.Ab.fw..w\nw.....wwww\nwwwwwwwwww",
    "wwwwwwwwww\nwA....w.mw\nw.b...w..w\nw..b.fwwww\nw.f......w\nwwwwwwwwww",
]

if __name__ == "__main__" and sys.argv[1:]:
    main()
elif __name__ == "__main__":
    result = learn(parse_game(GAME, LEVELS), max_frames=400)
    print(f"Won {result.levels_won} of {result.levels} levels.")
    for belief in result.beliefs.statements:
        print(f"{belief.probability:4.0%}  {belief.text}")
    uses = [weight for weight, game in result.beliefs.samples if "killBoth" in {r.effect for r in game.rules}]
    print(f"{sum(uses):4.0%}  Some rule is a killBoth.")  # two of killSprite would look the same
    print(result.advice)

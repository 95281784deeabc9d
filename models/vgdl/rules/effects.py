"""The effects: what each does to an actor and its partner."""

from dataclasses import replace

import jax.numpy as jnp

from ..native.scalar import Scalar
from . import pushing
from .catalogue import built_in
from .dialects import COLAS, EMPA, Stage
from .grid import CELL, Direction, pack, unpack
from .handles import Contact
from .parameters import COOLDOWN, PRODUCT, RESOURCE, SCORE, SPEED, amount
from .records import Effect

NOTHING = built_in(
    Effect(
        "nothing",
        says="{actor} can touch {partner}",
        says_to_player=("you can touch {partner}", "{actor} can touch you"),
        manual="stays as it is",
        stage=Stage.IDLE,
        weight=0,  # a theory says so by having no rule
    )
)
built_in(
    replace(
        NOTHING,
        name="changeScore",
        manual="stays as it is, and the score changes",
        parameters=(replace(SCORE, key="value", default=None),),
        stage=Stage.TALLY,
        weight=0.5,
        dialects=(EMPA,),
    )
)

# Effects that move the actor.

STEP_BACK = built_in(
    Effect(
        "stepBack",
        says="{partner} blocks {actor}",
        says_to_player=("{partner} blocks you", "{actor} blocks you"),
        manual="goes back to where it was, with whatever pushed it",
        step=pushing.undo_chain,
        weight=5,
        stage=Stage.BLOCK,
        differs={EMPA: {"step": pushing.undo_groups}},
    )
)
BOUNCE_FORWARD = built_in(
    Effect(
        "bounceForward",
        says="{partner} pushes {actor}",
        says_to_player=("{partner} pushes you", "you can push {actor}"),
        manual="is pushed",
        step=pushing.push_along_chain,
        weight=2,
        stage=Stage.PUSH,
        needs_partner=True,
        differs={EMPA: {"step": pushing.push_into_group}},
    )
)


def reverse(contact: Contact) -> None:
    contact.actor.direction ^= 1


def go_back_and_reverse(contact: Contact) -> None:
    contact.actor.place(contact.actor.previous)
    reverse(contact)


REVERSE_DIRECTION = built_in(
    Effect(
        "reverseDirection",
        says="{actor} turns back at {partner}",
        says_to_player=("you turn back at {partner}", "{actor} turns back at you"),
        manual="turns round",
        step=go_back_and_reverse,
        stage=Stage.STEER,
        differs={EMPA: {"step": reverse}},
    )
)


def drop_a_row(contact: Contact) -> None:
    actor = contact.actor
    actor.place(actor.previous + pack(0, CELL))
    reverse(contact)
    contact.world.set_timer(actor.row, 0)


def drop_a_step(contact: Contact) -> None:
    actor, world = contact.actor, contact.world
    actor.place(world.snapped(actor.previous + pack(0, actor[SPEED])))
    reverse(contact)
    world.set_timer(actor.row, jnp.maximum(actor[COOLDOWN], 1) - 1)
    world.list_afresh(actor.kind)


built_in(
    Effect(
        "turnAround",
        says="{actor} drops a row and turns back at {partner}",
        says_to_player=("you drop a row at {partner}", "{actor} drops a row and turns back at you"),
        manual="goes back, drops and turns round",
        step=drop_a_row,
        stage=Stage.STEER,
        differs={EMPA: {"step": drop_a_step}},
    )
)


def teleport(contact: Contact) -> None:
    actor, kinds, portal = contact.actor, contact.world.program.kinds, contact.partner.kind
    exits = kinds.targets[portal]
    exits = jnp.where(contact.world.has_any(exits), exits, kinds.spare_targets[portal])
    actor.place(actor.chance.exit(actor.row, exits))


def teleport_and_rest(contact: Contact) -> None:
    teleport(contact)
    contact.world.set_timer(contact.actor.row, 0)


TELEPORT_TO_EXIT = built_in(
    Effect(
        "teleportToExit",
        says="{partner} teleports {actor}",
        says_to_player=("{partner} teleports you", "you teleport {actor}"),
        manual="goes through the partner, a `Portal`",
        step=teleport_and_rest,
        needs_partner=True,
        partner_class="Portal",
        differs={EMPA: {"step": teleport}},
    )
)


def undo_all(contact: Contact) -> None:
    world = contact.world

    def undo_kind(kind: Scalar, _: None) -> None:
        world.each_roaming(kind)(world.send_back)

    world.memory.fold_bits(world.roaming.value, undo_kind, None)


built_in(
    Effect(
        "undoAll",
        says="all moves are undone when {actor} meets {partner}",
        says_to_player=(
            "{partner} blocks you, and undoes all moves",
            "{actor} blocks you, and undoes all moves",
        ),
        manual="goes back to where it was, and so does every other sprite",
        step=undo_all,
        dialects=(EMPA,),
    )
)


def wrap_around(contact: Contact) -> None:
    actor, world = contact.actor, contact.world

    @contact.when(actor.is_oriented)
    def _() -> None:
        (x, y), sideways = unpack(actor.pos), actor.direction >= Direction.LEFT
        last = (jnp.where(sideways, world.width.value, world.height.value) - 1) * CELL
        entry = jnp.where(actor.direction & 1 == 1, 0, last)
        actor.place(jnp.where(sideways, pack(entry, y), pack(x, entry)))

    world.set_timer(actor.row, 0)


built_in(
    Effect(
        "wrapAround",
        says="{actor} comes back from the far side at {partner}",
        says_to_player=("you come back from the far side at {partner}", "you send {actor} to the far side"),
        manual="comes in again at the edge behind it",
        step=wrap_around,
        dialects=(EMPA,),
    )
)


def pull(contact: Contact) -> None:
    actor, partner, world = contact.actor, contact.partner, contact.world

    @contact.when(world.pulled_at[actor.row] != world.time.value)
    def _() -> None:
        world.pulled_at[actor.row] = world.time.value
        actor.shift(*partner.movement, partner[SPEED])


built_in(
    Effect(
        "pullWithIt",
        says="{partner} carries {actor}",
        says_to_player=("{partner} carries you", "you carry {actor}"),
        manual="moves with the partner, once in a frame",
        step=pull,
        needs_partner=True,
        dialects=(EMPA,),
    )
)

# Effects that remove or create.

KILL_SPRITE = built_in(
    Effect(
        "killSprite",
        says="{partner} destroys {actor}",
        says_to_player=("{partner} kills you", "{actor} vanishes at your touch"),
        manual="vanishes",
        step=lambda contact: contact.actor.kill(),
        weight=5,
        stage=Stage.KILL,
    )
)


def kill_if_from_above(contact: Contact) -> None:
    actor, partner = contact.actor, contact.partner
    from_above = (unpack(partner.previous - actor.previous)[1] < 0) & (partner.movement[1] > 0)
    contact.when(from_above)(actor.kill)


built_in(
    Effect(
        "killIfFromAbove",
        says="{partner} destroys {actor} by falling on it",
        says_to_player=("{partner} kills you by falling on you", "you destroy {actor} from above"),
        manual="vanishes if the partner came down on it",
        step=kill_if_from_above,
        needs_partner=True,
        dialects=(EMPA,),
    )
)


def transform(contact: Contact) -> None:
    contact.actor.create(contact[PRODUCT])
    contact.actor.kill()


def transform_and_bequeath(contact: Contact) -> None:
    """Between oriented classes, the direction and the resources carry over."""
    actor, world, product = contact.actor, contact.world, contact[PRODUCT]
    heir = actor.is_oriented & world.program.is_oriented(product)
    world.launch(actor.row, product, actor.pos, actor.direction, inherits=heir)
    world.doom(actor.row, out=True)


TRANSFORM_TO = built_in(
    Effect(
        "transformTo",
        says="{partner} turns {actor} into {product}",
        says_to_player=("{partner} turns you into {product}", "your touch turns {actor} into {product}"),
        manual="is replaced by `stype`",
        parameters=(PRODUCT,),
        step=transform,
        weight=2,
        differs={EMPA: {"step": transform_and_bequeath}},
    )
)
built_in(
    Effect(
        "cloneSprite",
        says="{partner} makes {actor} multiply",
        says_to_player=("{partner} makes you multiply", "your touch makes {actor} multiply"),
        manual="gains a fresh twin",
        step=lambda contact: contact.actor.create(contact.actor.kind),
        dialects=(EMPA,),
    )
)

# Effects on resources.


def hand_over(contact: Contact) -> None:
    contact.actor.kill()
    contact.partner.gain(contact[RESOURCE], contact.amount)


ADD_RESOURCE = built_in(
    Effect(
        "addResource",
        says="{partner} picks up {actor} and gains {resource}",
        says_to_player=(
            "{partner} kills you and gains {resource}",
            "you pick up {actor} and gain {resource}",
        ),
        manual="vanishes, and the partner gains `value`",
        parameters=(RESOURCE, amount("value", 1)),
        step=hand_over,
        stage=Stage.KILL,
        needs_partner=True,
        dialects=(COLAS,),
    )
)
REMOVE_RESOURCE = built_in(
    replace(
        ADD_RESOURCE,
        name="removeResource",
        says="{partner} destroys {actor} at the cost of one {resource}",
        says_to_player=(
            "{partner} kills you at the cost of one {resource}",
            "your touch destroys {actor} at the cost of one {resource}",
        ),
        parameters=(RESOURCE, amount("value", -1)),
    )
)


def collect(contact: Contact) -> None:
    contact.actor.kill()
    contact.partner.gain(contact.actor.kind, 1)


built_in(
    Effect(
        "collectResource",
        says="{partner} picks up {actor} and holds it",
        says_to_player=("{partner} kills you", "you pick up {actor} and hold it"),
        manual="vanishes, and the partner gains one of its type",
        step=collect,
        stage=Stage.KILL,
        needs_partner=True,
        dialects=(EMPA,),
    )
)
built_in(
    Effect(
        "changeResource",
        says="{partner} changes how much {resource} {actor} holds by {amount:+}",
        says_to_player=(
            "{partner} changes how much {resource} you hold by {amount:+}",
            "your touch changes how much {resource} {actor} holds by {amount:+}",
        ),
        manual="gains `value`",
        parameters=(RESOURCE, amount("value", 1, 1, -1)),
        step=lambda contact: contact.actor.gain(contact[RESOURCE], contact.amount),
        stage=Stage.TALLY,
        dialects=(EMPA,),
    )
)


def kill_if_has_less(contact: Contact) -> None:
    contact.when(contact.actor.held(contact[RESOURCE]) <= contact.amount)(contact.actor.kill)


KILL_IF_HAS_LESS = built_in(
    Effect(
        "killIfHasLess",
        says="{partner} destroys {actor} unless it holds {resource}",
        says_to_player=(
            "{partner} kills you unless you hold {resource}",
            "your touch destroys {actor} unless it holds {resource}",
        ),
        manual="vanishes if it holds `limit` or fewer",
        parameters=(RESOURCE, amount("limit", 1, 0)),
        step=kill_if_has_less,
        stage=Stage.KILL,
        differs={EMPA: {"parameters": (RESOURCE, amount("limit", 1, 0, -1))}},
    )
)


def kill_if_other_has_more(contact: Contact) -> None:
    contact.when(contact.partner.held(contact[RESOURCE]) >= contact.amount)(contact.actor.kill)


built_in(
    Effect(
        "killIfOtherHasMore",
        says="{partner} destroys {actor} if it holds {amount} {resource}",
        says_to_player=(
            "{partner} kills you if it holds {amount} {resource}",
            "{actor} vanishes at your touch if you hold {amount} {resource}",
        ),
        manual="vanishes if the partner holds `limit` or more",
        parameters=(RESOURCE, amount("limit", 1)),
        step=kill_if_other_has_more,
        stage=Stage.KILL,
        needs_partner=True,
        dialects=(EMPA,),
    )
)


def spawn_if_has_more(contact: Contact) -> None:
    actor = contact.actor
    contact.when(actor.held(contact[RESOURCE]) >= contact.amount)(lambda: actor.create(contact[PRODUCT]))


built_in(
    Effect(
        "spawnIfHasMore",
        says="{actor} makes {product} at {partner} if it holds {amount} {resource}",
        says_to_player=(
            "you make {product} at {partner} if you hold {amount} {resource}",
            "{actor} makes {product} at your touch if it holds {amount} {resource}",
        ),
        manual="creates `stype` if it holds `limit` or more",
        parameters=(PRODUCT, RESOURCE, amount("limit", 1)),
        step=spawn_if_has_more,
        dialects=(EMPA,),
    )
)

"""Playing plans out in imagination, on the jitted step. A simple policy supplies the keys that a plan leaves open."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..engine import dice
from ..engine.chance import Chance
from ..engine.compiled import new_world
from ..engine.frame import step
from ..engine.size import FIRST_ROW, Size
from ..engine.world import LOST, PLAYING, WON, World
from ..native import kernel
from ..native.scalar import Scalar, at, f32, has_bit, i32
from ..rules.grid import CELL, Action, overlap, to_cell, unit, unpack
from ..syntax.game import NOOP_FRAMES
from .board import Situation, imagine

MAX_ROLLOUTS, MAX_KEYS, MAX_TARGETS = 256, 32, 8
OPEN = -1  # in a plan: the policy chooses
NO_SPRITE = -1

_MOVES = Action.RIGHT + 1


class Weights(NamedTuple):
    win: Any
    loss: Any
    goal: Any  # for the first contact that a goal rule is about
    point: Any
    distance: Any  # for each cell to the nearest target
    protected: Any  # times the square root of their number
    discount: Any  # for each frame


class Objective(NamedTuple):
    """What a rollout is scored by, and what its policy heeds."""

    weights: Weights
    num_goal_rules: Any  # they come first among the rules
    worth: Any  # by kind
    valued: Any  # masks of kinds
    protected: Any
    threats: Any
    fliers: Any  # those whose next move is plain to see
    reach: Any  # by kind: how far a threat can come in one key press
    berth: Any  # by kind: the distance in cells within which a threat is felt,
    unease: Any  # and the cost of each cell nearer
    num_targets: Any
    target: Any  # a sprite's index, or NO_SPRITE for a fixed place
    target_pos: Any
    shoot_at: Any
    detour: Any  # [target, cell]: the walking distance less the distance as the crow flies
    barred: Any  # by cell
    range: Any  # of the avatar's shot
    aims: Any  # whether that goes the way that the avatar faces
    final_key: Any  # to press at the first target's place, which then counts as the goal; or OPEN
    cargo: Any  # a sprite to bring to `cargo_goal`, or NO_SPRITE
    cargo_goal: Any


class Plans(NamedTuple):
    start: Any  # the rows to play
    stop: Any
    frames: Any  # a rollout stops after this many frames, or this many keys
    num_keys: Any
    frames_per_key: Any
    keys: Any
    future: Any  # the seed of the game's dice
    whim: Any  # the seed of the policy's
    pursuit: Any  # the target that the policy goes for; past the last, the nearest
    noise: Any  # the probability of ignoring it, for each key


@kernel(static=1)
def roll_out(
    size: Size, program: jax.Array, situation: Situation, objective: Objective, plans: Plans
) -> tuple[jax.Array, jax.Array]:
    """Each plan's value, and the keys that were played."""
    state = imagine(size, program, situation)
    player = Rollout(new_world(size, program), state, situation.avatar, objective, plans)
    result = player.memory.run(
        lambda: player.memory.each(plans.stop - plans.start)(lambda n: player.play(plans.start + n))
    )
    return player.values.of(result), player.keys.of(result).reshape(MAX_ROLLOUTS, MAX_KEYS)


def _cells_apart(a: Scalar, b: Scalar) -> Scalar:
    dx, dy = unpack(a - b)
    return f32(jnp.abs(dx) + jnp.abs(dy)) * (1 / CELL)


class Rollout(Chance):
    def __init__(
        self, world: World, state: jax.Array, avatar: Scalar, objective: Objective, plans: Any
    ) -> None:
        super().__init__(world)
        self.memory = memory = world.memory
        self.state, self.objective, self.plans = state, objective, plans
        self.index, self.avatar = avatar, FIRST_ROW + avatar
        self.reached = memory.column()
        self.values, self.keys = (
            memory.column(MAX_ROLLOUTS, real=True),
            memory.column(MAX_ROLLOUTS * MAX_KEYS),
        )

    def applying(self, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
        self.reached.value |= i32(rule < self.objective.num_goal_rules)

    def play(self, plan: Scalar) -> None:
        world, memory, plans, weights = self.world, self.memory, self.plans, self.objective.weights
        memory.write_block(0, self.state)
        world.seed.value, self.reached.value = at(plans.future, plan), 0
        end = world.time.value + plans.frames

        def press(progress: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            number, value, before, discount = progress
            # Judged at the start of the next turn, so that the potential is written once.
            status = world.status.value
            now = memory.choose((status != LOST) & world.survives(self.index), self.potential, before)
            ending = jnp.where(status == WON, weights.win, jnp.where(status == LOST, weights.loss, 0))
            value += discount * (jnp.where(number == 0, 0, now - before) + ending)
            goes_on = (status == PLAYING) & (world.time.value < end) & (number < plans.num_keys)
            fading = memory.choose(goes_on, lambda: self.press_key(plan, number), 1.0)
            return (
                jnp.where(goes_on, number + 1, -1),
                value,
                now,
                discount * jnp.where(number == 0, 1, fading),
            )

        self.values[plan] = memory.loop(lambda progress: progress[0] >= 0, press, (0, 0.0, 0.0, 1.0))[1]

    def press_key(self, plan: Scalar, number: Scalar) -> Scalar:
        world, memory, objective = self.world, self.memory, self.objective
        planned = at(self.plans.keys, plan, number)
        key = memory.choose(
            (planned == OPEN) & world.survives(self.index), lambda: self.policy(plan), planned
        )
        key = jnp.maximum(key, Action.NOOP)
        self.keys[plan * MAX_KEYS + number] = key
        self.reached.value |= i32((key == objective.final_key) & self.at_waypoint())
        return self.press(key, self.plans.frames_per_key)

    def press(self, key: Scalar, frames_per_key: Scalar) -> Scalar:
        """Play one key press, and return the discount for its duration."""
        world, memory, objective = self.world, self.memory, self.objective
        frames = jnp.minimum(frames_per_key, jnp.where(key == Action.NOOP, NOOP_FRAMES, 1 << 30))

        def play_frame(progress: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            step(world, self, jnp.where(progress[0] == 0, key, Action.NOOP))
            return progress[0] + 1, progress[1] * objective.weights.discount

        return memory.loop(lambda p: (p[0] < frames) & (world.status.value == PLAYING), play_frame, (0, 1.0))[
            1
        ]

    def at_waypoint(self) -> Scalar:
        return self.world.pos[self.avatar] == at(self.objective.target_pos, 0)

    def cell(self, pos: Scalar) -> Scalar:
        x, y = unpack(pos)
        return to_cell(y + CELL // 2) * self.world.width.value + to_cell(x + CELL // 2)

    def target(self, slot: Scalar) -> tuple[Scalar, Scalar]:
        """Whether it is still there, and where."""
        sprite = at(self.objective.target, slot)
        fixed = sprite == NO_SPRITE
        pos = jnp.where(fixed, at(self.objective.target_pos, slot), self.world.pos[FIRST_ROW + sprite])
        return fixed | self.world.survives(sprite), pos

    def distance(self, slot: Scalar, goal: Scalar, pos: Scalar) -> Scalar:
        return _cells_apart(pos, goal) + at(self.objective.detour, slot, self.cell(pos))

    def nearest_target(self) -> tuple[Scalar, Scalar]:
        """Its slot and distance; -1 if none is left."""
        pos = self.world.pos[self.avatar]

        def consider(slot: Scalar, best: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            exists, goal = self.target(slot)
            distance = self.distance(slot, goal, pos)
            nearer = exists & ((best[0] < 0) | (distance < best[1]))
            return jnp.where(nearer, slot, best[0]), jnp.where(nearer, distance, best[1])

        return self.memory.fold(self.objective.num_targets, consider, (-1, 0.0))

    def potential(self) -> Scalar:
        world, memory, objective, weights = self.world, self.memory, self.objective, self.objective.weights
        pos, reached = world.pos[self.avatar], self.reached.value != 0

        def add_worth(kind: Scalar, total: Scalar) -> Scalar:
            return total + at(objective.worth, kind) * f32(world.population[kind])

        def add_unease(kind: Scalar, total: Scalar) -> Scalar:
            berth, unease = at(objective.berth, kind), at(objective.unease, kind)

            def add(row: Scalar, total: Scalar) -> Scalar:
                return total - unease * jnp.maximum(berth - _cells_apart(pos, world.pos[row]), 0)

            return memory.choose(unease > 0, lambda: world.fold_roaming(kind, add, total), total)

        total = memory.fold_bits(
            objective.threats, add_unease, memory.fold_bits(objective.valued, add_worth, 0.0)
        )
        protected = memory.fold_bits(objective.protected, lambda kind, sum_: sum_ + world.population[kind], 0)
        haul = _cells_apart(
            world.pos[FIRST_ROW + objective.cargo], world.pos[FIRST_ROW + objective.cargo_goal]
        )
        distance = self.nearest_target()[1] + jnp.where(objective.cargo == NO_SPRITE, 0, 2 * haul)
        total += weights.protected * jnp.sqrt(f32(protected)) + weights.point * f32(world.score.value)
        return total + jnp.where(reached, weights.goal, -weights.distance * distance)

    def danger(self, pos: Scalar, stride: Scalar) -> Scalar:
        """A bit for each of the five moves that ends where a threat can be before the next key."""
        world = self.world

        def by_kind(kind: Scalar, mask: Scalar) -> Scalar:
            reach, flies = at(self.objective.reach, kind), has_bit(self.objective.fliers, kind)

            def check(row: Scalar, mask: Scalar) -> Scalar:
                there = world.pos[row]

                def moves_in_reach() -> Scalar:
                    ahead = there + unit(world.direction[row]) * jnp.where(flies, reach, 0)
                    hits = mask
                    for move in range(_MOVES):
                        spot = pos + (unit(move - 1) * stride if move else 0)
                        dx, dy = unpack(spot - there)
                        gap = jnp.maximum(jnp.abs(dx) - (CELL - 1), 0) + jnp.maximum(
                            jnp.abs(dy) - (CELL - 1), 0
                        )
                        hits |= i32((gap <= jnp.where(flies, 0, reach)) | overlap(spot, ahead)) << move
                    return hits

                dx, dy = unpack(pos - there)
                return self.memory.choose(
                    jnp.abs(dx) + jnp.abs(dy) < 2 * CELL + stride + reach, moves_in_reach, mask
                )

            return world.fold_roaming(kind, check, mask)

        return self.memory.fold_bits(self.objective.threats, by_kind, 0)

    def in_line_of_fire(self, pos: Scalar, facing: Scalar, goal: Scalar) -> Scalar:
        dx, dy = unpack(goal - pos)
        ux, uy = unpack(unit(facing))
        along = dx * ux + dy * uy
        return (jnp.abs(dx * uy + dy * ux) < CELL) & (along > 0) & (along < self.objective.range)

    def policy(self, plan: Scalar) -> Scalar:
        """Head for a target, shoot at one in the line of fire, and keep out of reach of threats."""
        world, memory, objective, kinds = self.world, self.memory, self.objective, self.world.program.kinds
        pos, kind = world.pos[self.avatar], world.kind[self.avatar]
        keys, stride = world.program.keys[kind], kinds.step[kind]
        facing = jnp.where(objective.aims, world.direction[self.avatar], kinds.orientation[kinds.stype[kind]])

        def chance(purpose: Scalar) -> Scalar:
            inputs = at(self.plans.whim, plan), world.time.value, i32(0), i32(purpose)
            return f32(i32(dice.roll(*(x.astype(jnp.uint32) for x in inputs)))) * 2.0**-dice.BITS

        chosen = at(self.plans.pursuit, plan)
        chosen_exists = (chosen < objective.num_targets) & self.target(chosen)[0]
        slot = memory.choose(~chosen_exists, lambda: self.nearest_target()[0], chosen)
        goal, whim = self.target(slot)[1], chance(_MOVES)
        pull = f32((slot >= 0) & (whim >= at(self.plans.noise, plan)) & (self.reached.value == 0))
        shoots, danger = at(objective.shoot_at, slot) != 0, self.danger(pos, stride)

        def consider(move: Scalar, best: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            spot = pos + jnp.where(move == Action.NOOP, 0, unit(move - 1) * stride)
            aimed = shoots & self.in_line_of_fire(
                spot, jnp.where(~objective.aims | (move == 0), facing, move - 1), goal
            )
            barred = (at(objective.barred, self.cell(spot)) != 0) | world.outside(spot)
            barred = (barred | ~has_bit(keys, move)) & (move != Action.NOOP)
            cost = pull * (self.distance(slot, goal, spot) - 2.5 * f32(aimed)) + 0.7 * chance(move)
            cost += 1000 * f32(barred) + 100 * f32((danger >> move) & 1)
            return jnp.where(cost < best[1], move, best[0]), jnp.minimum(cost, best[1])

        def find_mark(slot: Scalar, found: Scalar) -> Scalar:
            exists, mark = self.target(slot)
            return found | i32(
                exists & (at(objective.shoot_at, slot) != 0) & self.in_line_of_fire(pos, facing, mark)
            )

        move = memory.fold(_MOVES, consider, (0, 1e9))[0]
        shot = kinds.stype[kind]
        loaded = (objective.range > 0) & ((kinds.singleton[shot] == 0) | (world.population[shot] == 0))
        marked = memory.choose(loaded, lambda: memory.fold(objective.num_targets, find_mark, 0), 0) != 0
        luck = chance(_MOVES + 1)
        fires = loaded & (danger & 1 == 0) & jnp.where(marked, luck < 0.8, shoots & (luck < 0.1))
        arrived = (objective.final_key != OPEN) & self.at_waypoint() & (pull > 0)
        return jnp.where(arrived, objective.final_key, jnp.where(fires, Action.SHOOT, move))

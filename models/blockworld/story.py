"""The generative story: columns of blocks, the description as a condition on them, and the bump."""

from functools import lru_cache
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import Host, Mask, Vmap, call, condition, factor, gen, sample
from ppl.errors import InputError
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.notation import MAX_CHARACTERS, parse_program
from ppl.models.blockworld.physics import Bump, count_fallen_in_parallel
from ppl.models.blockworld.scene import LAST_SLOT, MAX_COLUMNS, Scene, columns_of

STRICTNESS = 1e8


def one_to_eight(go_on: float) -> dist.Distribution:
    """Geometric on 0..7, with the overflow spread evenly. The caller adds 1."""
    return dist.Categorical((1 - go_on) * go_on ** np.arange(8) + go_on**8 / 8)


@gen
def column(slots_taken: Any) -> tuple[Any, Any, Any]:
    height = 1 + sample("height", one_to_eight(0.7))
    yellow = sample("yellow", dist.Bernoulli(0.5))
    free = jnp.arange(LAST_SLOT + 1) + slots_taken <= LAST_SLOT
    return height, yellow, sample("free_slot", dist.Categorical(free / free.sum()))


@gen
def scene_prior() -> Scene:
    count, order = 1 + sample("extra_columns", one_to_eight(0.5)), np.arange(MAX_COLUMNS)
    height, yellow, slot = call("columns", Vmap(Mask(column)), order < count, order)
    for earlier in reversed(order):  # each column counted only the slots that earlier ones left free
        slot += (order > earlier) & (slot >= slot[earlier])
    return Scene(height, yellow, slot)


def _simulate(scenes: Scene, from_left: np.ndarray, strength: np.ndarray) -> list[tuple[int, int]]:
    knocks = zip(from_left.tolist(), strength.tolist(), strict=True)
    return count_fallen_in_parallel([Bump(columns_of(scenes, i), *knock) for i, knock in enumerate(knocks)])


physics = Host(_simulate, shape=(2,), dtype=int, cache_size=10_000)


@gen
def bump(scene: Scene) -> Any:
    """The numbers of red and of yellow blocks on the floor, given that some fall."""
    fallen = physics(
        scene, sample("from_left", dist.Bernoulli(0.5)), sample("strength", dist.DiscreteUniform(15, 18))
    )
    condition("some_fall", fallen.sum() > 0)
    return fallen


@gen
def world(program: Program | Any, bumped: bool = True) -> tuple[Scene, Any]:
    """The whole story, or up to the bump. Physics runs only on scenes that fit the description.

    A program may come as `encode` gives it, so that one compilation serves every description.
    """
    scene = call("scene", scene_prior)
    gap = shortfall(encode(program) if isinstance(program, Program) else program, scene)
    factor("description", -STRICTNESS * gap)  # as good as a condition, but tempering can find its way in
    return scene, call("bump", Mask(bump), gap == 0, scene) if bumped else None


def encode(program: Program) -> np.ndarray:
    text = str(program).encode()
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a program may have at most {MAX_CHARACTERS:,} characters as printed")
    return np.frombuffer(text.ljust(MAX_CHARACTERS), np.uint8)


def _gap(code: Any, scenes: Scene) -> np.ndarray:
    # With columns first in memory, NumPy's loops run along the long axis.
    scenes = Scene(*(np.asfortranarray(field, np.int32) for field in scenes))
    return _decode(np.asarray(code).tobytes()).gap(scenes)


shortfall = Host(_gap, vectorised=True)


@lru_cache(maxsize=8)
def _decode(code: bytes) -> Program:
    return parse_program(code.decode())

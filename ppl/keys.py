"""Random keys for addresses, loop indices and particles.

Threefry, JAX's default generator, is a block cipher: any two different keys give independent streams. So
a derived key need only differ from every other, and a few multiplications replace `jax.random.fold_in`,
which costs as much as the draw itself.
"""

import functools
import hashlib
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import is_key
from ppl.jax_internals import as_one_row

Key = jax.Array


def derive(key: Key, label: str, index: Any = 0) -> Key:
    """The key for one use of `key`. Each pair of a label and an index has its own."""
    return _derive(key, _digest(label), index)


def derive_many(key: Key, label: str, count: int) -> Key:
    return _derive_many(key, _digest(label), np.arange(count, dtype=np.uint32))


@functools.lru_cache(maxsize=4096)
def _digest(label: str) -> np.ndarray:
    return np.frombuffer(hashlib.blake2s(label.encode(), digest_size=8).digest(), "<u4")


def _scramble(word: jax.Array) -> jax.Array:
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


@jax.jit
def _derive(key: Key, digest: Any, index: Any) -> Key:
    if not is_key(key):
        key = jax.random.wrap_key_data(key)
    if key.shape:
        raise TypeError(f"expected one random key, not an array of keys with shape {key.shape}")
    if str(jax.random.key_impl(key)) != "threefry2x32":
        return functools.reduce(jax.random.fold_in, (digest[0], digest[1], index), key)
    high, low = jax.random.key_data(key)
    # Each line can be undone, so different keys stay different; the order of derivations matters too.
    high = high + _scramble(low ^ digest[0])
    low = low + _scramble((high ^ digest[1]) + jnp.asarray(index).astype(jnp.uint32))
    high = high + _scramble(low)
    return jax.random.wrap_key_data(jnp.stack([high, low]), impl="threefry2x32")


_derive_many = jax.jit(jax.vmap(_derive, (None, None, 0)))


def uniform(key: Key, shape: tuple[int, ...] = ()) -> jax.Array:
    """The numbers of `jax.random.uniform`, sooner: on a CPU, JAX does not unroll its cipher."""
    return _draw(key, shape, False)


def normal(key: Key, shape: tuple[int, ...] = ()) -> jax.Array:
    return _draw(key, shape, True)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _draw(key: Key, shape: tuple[int, ...], gaussian: bool) -> jax.Array:
    def finish(point: jax.Array) -> jax.Array:
        # Half a step moves the grid of uniform numbers off 0, and makes it symmetric.
        centred = 2 * point - (1 - float(jnp.finfo(point.dtype).eps))
        return math.sqrt(2) * jax.lax.erf_inv(centred) if gaussian else point

    if str(jax.random.key_impl(key)) != "threefry2x32" or jnp.result_type(float) != np.float32:
        return finish(jax.random.uniform(key, shape))
    counter = jax.lax.iota(np.uint32, math.prod(shape)).reshape(shape)
    return as_one_row(lambda *words: finish(_threefry(*words)))(*jax.random.key_data(key), counter)


def _threefry(first: Any, second: Any, counter: Any) -> jax.Array:
    schedule = first, second, first ^ second ^ np.uint32(0x1BD11BDA)
    left, right = first, second + counter
    for block in range(5):
        for turn in ((13, 15, 26, 6), (17, 29, 16, 24))[block % 2]:
            left = left + right
            right = left ^ ((right << turn) | (right >> (32 - turn)))
        left, right = left + schedule[(block + 1) % 3], right + schedule[(block + 2) % 3] + (block + 1)
    return ((left ^ right) >> 9).astype(np.float32) * 2.0**-23

"""The backend against JAX's own results."""

import itertools
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

from ppl.models.vgdl import load_game
from ppl.models.vgdl.engine import compiled
from ppl.models.vgdl.engine.encoding import encode
from ppl.models.vgdl.engine.program import link
from ppl.models.vgdl.native import cache, kernel, machine
from ppl.models.vgdl.native.operations import OPERATIONS, Unsupported
from ppl.models.vgdl.native.scalar import Memory, at

DTYPES = {"b": np.bool_, "i": np.int32, "u": np.uint32, "f": np.float32}
EDGES = {
    "b": [False, True],
    "i": [0, 1, -1, 2, -7, 31, 32, 33, 2**31 - 1, -(2**31)],
    "u": [0, 1, 31, 32, 33, 2**31, 2**32 - 1],
    "f": [0.0, -0.0, 1.0, -1.5, 2.5, 3e9, -3e9, 5e9, 3e30, np.inf, -np.inf, np.nan],
}
VALUES = {
    "b": st.booleans(),
    "i": st.integers(-(2**31), 2**31 - 1),
    "u": st.integers(0, 2**32 - 1),
    # XLA flushes subnormal results to zero.
    "f": st.floats(2.0**-40, 2.0**40, width=32) | st.floats(-(2.0**40), -(2.0**-40), width=32),
}
UNARY = ("not", "neg", "abs", "sign", "sqrt", "log", "exp", "population_count")


def every_operation(kind, x, y):
    results = {}
    for name in [*OPERATIONS[kind], "eq", "ne", "lt", "le", "gt", "ge"]:
        function = getattr(lax, f"bitwise_{name}", None) or getattr(lax, name)
        results[name] = function(x) if name in UNARY else function(x, y)
    results |= {f"to {other}": lax.convert_element_type(x, dtype) for other, dtype in DTYPES.items()}
    if kind != "b":
        results |= {f"bits as {other}": lax.bitcast_convert_type(x, DTYPES[other]) for other in "iu"}
    return results | {"select": lax.select(x < y, x, y)}


NATIVE = kernel(static=1)(lambda kind, x, y: tuple(every_operation(kind, x, y).values()))


def assert_agree(kind, pairs):
    x, y = np.array(pairs, DTYPES[kind]).T
    results = zip(*(NATIVE(kind, *pair) for pair in zip(x, y, strict=True)), strict=True)
    for (name, expected), got in zip(
        every_operation(kind, jnp.asarray(x), jnp.asarray(y)).items(), results, strict=True
    ):
        assert np.array(got).dtype == expected.dtype, name
        if name in ("log", "exp"):
            np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-7)
        else:
            np.testing.assert_array_equal(got, expected, name)


@pytest.mark.parametrize("kind", DTYPES)
def test_each_primitive_at_its_edges(kind):
    assert_agree(kind, list(itertools.product(EDGES[kind], repeat=2)))


@pytest.mark.parametrize("kind", DTYPES)
@settings(max_examples=25)
@given(data=st.data())
def test_each_primitive_anywhere(kind, data):
    assert_agree(kind, data.draw(st.lists(st.tuples(VALUES[kind], VALUES[kind]), min_size=8, max_size=8)))


def shuffle(table, start, row, column, count):
    """Reads and writes at any index, in loops and branches."""
    memory = Memory()
    cells = memory.exact_column(len(start))

    def code():
        memory.write_block(row, table[1, ::2])
        memory.copy_block(2, 0, 5)

        @memory.each(count)
        def _(i):
            memory.when(at(table, row + i, column) & 1 == 0)(
                lambda: cells.__setitem__(column + i, cells[row] + i)
            )

    result = memory.run(code, start)
    return result, result[1::3], table[:, 1:3], jnp.full((2, 2), count)


TABLE, START = np.arange(18, dtype=np.int32).reshape(3, 6), np.arange(100, 111, dtype=np.int32)
INDEX = st.integers(-3, 14) | st.sampled_from(EDGES["i"])
NATIVE_SHUFFLE, XLA_SHUFFLE = kernel()(shuffle), jax.jit(shuffle)


@given(INDEX, INDEX, st.integers(-1, 6))
def test_arrays_loops_and_indices_out_of_range(row, column, count):
    arguments = TABLE, START, *np.int32([row, column, count])
    jax.tree.map(np.testing.assert_array_equal, NATIVE_SHUFFLE(*arguments), XLA_SHUFFLE(*arguments))
    assert START[0] == 100


def test_under_jit_and_nested_vmaps_with_an_input_left_as_it_was():
    starts, rows = jnp.arange(300 * 11).reshape(300, 11), jnp.arange(-1, 4)

    def mapped(function):
        inner = jax.vmap(function, (None, 0, None, None, None))
        return jax.jit(jax.vmap(inner, (None, None, 0, None, None)))(TABLE, starts, rows, 2, 4)

    jax.tree.map(np.testing.assert_array_equal, mapped(NATIVE_SHUFFLE), mapped(shuffle))
    assert (starts.ravel() == np.arange(3300)).all()


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1))
def test_rubbish_for_a_scene_stays_within_the_arrays(seed):
    game, rng = load_game("orchard"), np.random.default_rng(seed)
    size = compiled.level_size(game, 0)
    scene = jax.tree.map(
        lambda leaf: rng.integers(-(2**31), 2**31, np.shape(leaf), np.int32),
        compiled.level_scene(game, 0, size),
    )
    arguments = compiled.compile_game(game), scene._replace(count=np.int32(700)), np.int32(0)
    assert (compiled.start(size, *arguments) == XLA_START(size, *arguments)).all()


XLA_START = jax.jit(compiled.start.__wrapped__, static_argnums=0)


def read_after_write(x):
    old = jnp.copy(x)
    new = lax.dynamic_update_slice(old, jnp.zeros(1, np.int32), [0])
    return new, at(old, 0)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: jnp.sin(at(x, 0) * 1.0), "lacks the primitive 'sin' on float32"),
        (lambda x: x + 1, "lacks the primitive 'add' on arrays"),
        (lambda x: at(x, 0).astype(np.int8), "and not int8"),
        (lambda x: lax.dynamic_update_slice(x, x[:2], [1]), "only an array that `jnp.copy` made"),
        (read_after_write, "cannot use an earlier value"),
    ],
)
def test_what_it_lacks_is_named(function, cause):
    with pytest.raises(Unsupported, match=cause):
        kernel()(function)(START)


def test_the_cache_is_used_mended_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    game = load_game("orchard")
    rules = game.vocabulary, encode(game, game.vocabulary)
    expected = kernel(static=1)(link)(*rules)
    (entry,) = cache.folder().iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[:-9], whole[:-9] + bytes(b ^ 1 for b in whole[-9:]), b""):
        entry.write_bytes(damaged)
        assert (kernel(static=1)(link)(*rules) == expected).all() and entry.stat().st_size == len(whole)
    with monkeypatch.context() as patch:
        patch.setattr(machine, "compile_jaxpr", pytest.fail)
        assert (jax.jit(kernel(static=1)(link), static_argnums=0)(*rules) == expected).all()
    os.utime(entry, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", len(whole))
    cache.keep("newer", [], b"code")
    assert [path.stem for path in cache.folder().iterdir()] == ["newer"]


def test_a_cache_that_cannot_be_written_changes_nothing(tmp_path, monkeypatch):
    game = load_game("orchard")
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert (
        kernel(static=1)(link)(game.vocabulary, encode(game, game.vocabulary)) == compiled.compile_game(game)
    ).all()


def test_results_do_not_depend_on_the_number_of_threads():
    script = """
import hashlib, jax, numpy as np
from ppl.models.vgdl import learn, load_game
from ppl.models.vgdl.batched import BatchedGame
batch = BatchedGame(load_game("raiders"), auto_reset=True, max_frames=60)
keys = np.random.default_rng(0).integers(6, size=(40, 500))
state, _ = jax.lax.scan(lambda state, key: (batch.step(state, key), None), batch.reset(np.arange(500)), keys)
print(hashlib.sha256(np.asarray(state.memory).tobytes()).hexdigest())
result = learn(load_game("raiders"), lives=1, max_frames=60)
print(result.attempts, result.beliefs.samples)
"""
    digests = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PJRT_NPROC": threads})
        for threads in "14"
    ]
    assert digests[0] == digests[1]

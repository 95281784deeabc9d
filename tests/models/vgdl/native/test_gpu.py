"""The GPU's code and its launch. Without a GPU, a stand-in for the driver runs each lane on the CPU."""

import ctypes
import re

import jax
import numpy as np
import pytest

from ppl.errors import InputError
from ppl.models.vgdl import batched, load_game
from ppl.models.vgdl.batched import BatchedGame
from ppl.models.vgdl.engine.benchmark import measure_engine
from ppl.models.vgdl.native import gpu, kernel, machine
from ppl.models.vgdl.native.scalar import at


def has_gpu():
    return any(device.platform == "gpu" for device in jax.devices())


class StandInDriver:
    def __init__(self):
        self.kernels, self.launches, self.contexts = {}, 0, 0

    def note(self, closed, ptx):
        signature, code = machine.compile_jaxpr(closed, 64)
        machine.Executable(signature, code, "stand-in")
        direct = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
            machine._LOADED[-2][0].get_function_address("direct")
        )
        self.kernels[ptx] = direct, machine.lane_bytes(closed, signature)

    def cuStreamGetCtx(self, stream, context):
        context._obj.value = stream.value + 1

    def cuCtxPushCurrent_v2(self, context):
        self.contexts += 1

    def cuCtxPopCurrent_v2(self, context):
        self.contexts -= 1

    def cuModuleLoadData(self, module, ptx):
        module._obj.value = 1 + list(self.kernels).index(ptx)

    def cuModuleGetFunction(self, function, module, name):
        function._obj.value = module.value
        return b".entry " + name + b"(" not in list(self.kernels)[module.value - 1]

    def cuLaunchKernel(
        self, function, blocks, _y, _z, threads, _ty, _tz, _shared, stream, parameters, _extra
    ):
        ptx, (direct, sizes) = list(self.kernels.items())[function.value - 1]
        count, *words = (ctypes.c_uint64.from_address(address).value for address in parameters)
        assert len(re.findall(rb"\.param .* lanes_param_\d+", ptx)) == len(parameters) and self.contexts == 1
        for lane in range(min(blocks * threads, count)):
            rows = zip(words[::2], words[1::2], sizes, strict=True)
            direct((ctypes.c_void_p * len(sizes))(*(data + lane * size * (n != 1) for data, n, size in rows)))
        self.launches += 1


@pytest.fixture
def driver(monkeypatch, tmp_path):
    if has_gpu():
        pytest.skip("there is a real GPU to test")
    stand_in, compile_jaxpr = StandInDriver(), gpu.compile_jaxpr

    def compile_both(closed):
        signature, ptx = compile_jaxpr(closed)
        stand_in.note(closed, ptx)
        return signature, ptx

    BatchedGame(load_game("raiders"))  # so that only the GPU's kernels miss the cache
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(gpu, "compile_jaxpr", compile_both)
    monkeypatch.setattr(gpu, "_driver", lambda: stand_in)
    monkeypatch.setattr(gpu.Executable, "platform", "cpu")
    monkeypatch.setattr(batched, "device_named", lambda name: jax.devices("cpu")[0])
    return stand_in


def assert_plays_as_the_cpu_does(game, copies, steps):
    batches = [BatchedGame(game, auto_reset=True, max_frames=60, device=device) for device in ("cpu", "gpu")]
    states = [batch.reset(np.arange(copies)) for batch in batches]
    for keys in np.random.default_rng(0).integers(6, size=(steps, copies)):
        states = [batch.step(state, keys) for batch, state in zip(batches, states, strict=True)]
        jax.tree.map(np.testing.assert_array_equal, *states)
    jax.tree.map(np.testing.assert_allclose, *map(BatchedGame.observe, batches, states))


def test_a_batch_is_launched_with_its_arrays_and_needs_no_library(driver, monkeypatch):
    monkeypatch.setattr(gpu, "_stream_of", lambda frame: ctypes.c_void_p(7))
    assert_plays_as_the_cpu_does(load_game("raiders"), copies=45, steps=20)
    assert (driver.launches, driver.contexts) == (21, 0)
    assert [ptx for ptx in driver.kernels if b".extern" in ptx or b".target sm_75" not in ptx] == []


def test_a_launch_that_fails_is_an_error(driver):
    doubled = kernel()(lambda x: 2 * at(x, 0))
    with pytest.raises(jax.errors.JaxRuntimeError, match="no GPU stream"):
        jax.jit(jax.vmap(lambda x: doubled(x, on_gpu=True)))(np.ones((3, 2), np.int32)).block_until_ready()


def test_a_device_that_is_not_there_is_named():
    with pytest.raises(InputError, match="'cpu' or 'gpu'"):
        BatchedGame(load_game("orchard"), device="tpu")
    if not has_gpu():
        with pytest.raises(InputError, match="no NVIDIA GPU"):
            BatchedGame(load_game("orchard"), device="gpu")


@pytest.mark.parametrize("dialect", ["colas", "empa"])
def test_a_real_gpu_matches_the_cpu(dialect):
    if not has_gpu():
        pytest.skip("JAX finds no GPU")
    for name in ("raiders", "vault", "harbour", "shepherd"):
        assert_plays_as_the_cpu_does(load_game(name, dialect), copies=1000, steps=100)
    assert measure_engine(load_game("raiders", dialect), repeats=1, on_gpu=True)["gpu_steps_per_second"] > 0

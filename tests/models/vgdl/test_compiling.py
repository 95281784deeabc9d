import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from ppl.models.vgdl.native.compiling import CompileClock, mend_cache_on_reading


@pytest.fixture
def cache(tmp_path):
    settings = {"jax_compilation_cache_dir": str(tmp_path), "jax_persistent_cache_min_compile_time_secs": 0}
    before = {name: getattr(jax.config, name) for name in settings}
    for values in (settings, before):
        for name, value in values.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()
        if values is settings:
            yield tmp_path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kept", [0, 100])
def test_an_entry_that_was_cut_short_is_written_again(cache, kept):
    def compile_afresh():
        return jax.jit(lambda x: x * 3 + 1)(np.float32(2))

    mend_cache_on_reading()
    compile_afresh()
    (entry,) = cache.glob("*-cache")
    entry.write_bytes(entry.read_bytes()[:kept])
    assert compile_afresh() == 7
    assert entry.stat().st_size > kept


def test_only_compiling_is_counted():
    function = jax.jit(lambda x: jax.jit(lambda y: y + 1)(x) * 2)
    with CompileClock() as first:
        function(np.float32(1))
    with CompileClock() as second:
        function(np.float32(2))
    assert first.seconds > second.seconds == 0

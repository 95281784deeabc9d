import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(
    50_000, 10, 10
)  # tracing makes many lasting objects, which would be searched again and again

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip(f"the reference data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def unavailable():
    """Call with a reason when a model or a browser can't be had: a skip, but a failure under CI."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="module")
def language_model(unavailable):
    """Call with a hub name. Each model is loaded once for a module, and then let go."""
    from functools import cache

    from ppl.errors import InputError
    from ppl.lm import LanguageModel

    @cache
    def load(name="distilbert/distilgpt2"):
        try:
            return LanguageModel(name)
        except InputError as error:
            unavailable(str(error))

    return load


@pytest.fixture(scope="module", autouse=True)
def _forget_compiled_code(request):
    """JAX keeps all that it compiles, which would grow to 7 GB. Only the game's tests share any of it."""
    yield
    if "vgdl" not in request.path.parts and (jax := sys.modules.get("jax")):
        jax.clear_caches()


@pytest.fixture(scope="module")
def quick_compiles():
    """For tests that run small programs once, where optimising them would be most of the time."""
    import jax

    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)

import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def quick_compiles():
    """These tests run small programs once, so optimising them would be most of their time."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)

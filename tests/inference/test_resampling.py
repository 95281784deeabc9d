import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

from ppl.inference import multinomial, residual, stratified, systematic

RESAMPLERS = [systematic, stratified, multinomial, residual]
KEYS = jax.random.split(jax.random.key(0), 20_000)


@pytest.mark.parametrize("resampler", RESAMPLERS)
def test_offspring_are_proportional_to_weight(resampler):
    weights = np.array([0, 0.07, 0.5, 0, 0.3, 0.13, 0], np.float32)
    ancestors = np.asarray(jax.jit(jax.vmap(resampler, (0, None)))(KEYS, weights))
    offspring = (ancestors[..., None] == np.arange(7)).sum(1)
    assert offspring.mean(0) == approx(7 * weights, rel=0.04)
    if resampler in (systematic, residual):
        assert (offspring >= np.floor(7 * weights)).all()


@pytest.mark.parametrize("resampler", RESAMPLERS)
def test_rounding_never_picks_a_particle_of_weight_zero(resampler, monkeypatch):
    """The extreme offsets stand in for the rare draws at which a float sum runs off the end."""
    weights = np.full(10_000, 1 / 9997, np.float32)
    weights[[0, 5000, 9999]] = 0

    def at_offset(offset):
        monkeypatch.setattr("ppl.inference.resampling.uniform", lambda _, shape=(): jnp.full(shape, offset))
        return resampler(KEYS[0], jnp.asarray(weights))

    ancestors = jax.jit(jax.vmap(at_offset))(np.array([0, 1e-4, 0.5, 0.9999, 1 - 2**-23], np.float32))
    assert weights[ancestors].min() > 0

"""What a model calls."""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist

from ppl.choices import ChoiceError
from ppl.data import as_array
from ppl.interpreter import current_run
from ppl.numpyro_internals import within_plates


def sample(address: str, distribution: dist.Distribution) -> Any:
    """Make a random choice and return its value."""
    return current_run().sample(address, *_plated(address, distribution))


def observe(address: str, distribution: dist.Distribution, value: Any) -> None:
    """A factor of the density at `value`, for data that the model receives as an argument."""
    distribution, scale = _plated(address, distribution)
    current_run().observe(address, distribution, value, scale)


def factor(address: str, log_weight: Any) -> None:
    """Add to the score. Every operation treats a factor as it treats an observed choice."""
    unit = dist.Unit(log_weight := as_array(log_weight))
    plated, scale = within_plates(address, unit)
    current_run().factor(
        address, log_weight if plated is unit else plated.log_prob(jnp.empty(plated.shape())), scale
    )


def condition(address: str, holds: Any) -> None:
    """Make the trace impossible unless `holds` is true everywhere."""
    factor(address, jnp.where(as_array(holds), 0.0, -jnp.inf))


def call(address: str, model: Any, *args: Any) -> Any:
    """Run another generative function, with its choices below `address`, and return its return value."""
    run = current_run()
    address = run.claim(address)
    if not hasattr(model, "body"):
        raise ChoiceError(f"{address!r} needs a generative function, not {model!r}; decorate it with @gen")
    run.calls[address] = model, args, run.live
    with run.inside(address):
        return model.body(*args)


def _plated(address: str, distribution: dist.Distribution) -> tuple[dist.Distribution, Any]:
    if not isinstance(distribution, dist.Distribution):
        raise ChoiceError(
            f"{address!r} needs a NumPyro distribution, not {distribution!r}; for a model use call"
        )
    return within_plates(address, distribution)

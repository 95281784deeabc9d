"""NumPyro's statements as sites of the running model."""

import contextlib
import contextvars
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl.data import as_array
from ppl.errors import InputError
from ppl.interpreter import Run, current_run
from ppl.loops import Loop, take
from ppl.numpyro_internals import Message, listening, scan_result

# Inside NumPyro's `scan`: the step, the number of steps, and the series that `condition` gave for all of them.
_scanning: contextvars.ContextVar[tuple[Any, int, list[Any]] | None] = contextvars.ContextVar(
    "scan", default=None
)


def hearing_numpyro() -> contextlib.AbstractContextManager[None]:
    return listening(_hear)


def _hear(message: Message) -> None:
    if message["type"] == "sample":
        message["value"] = _site(message)
    elif message["type"] == "control_flow":
        message["value"] = _scan(message)
    elif message["type"] == "plate" and message["value"] is None:
        raise InputError(
            f"the plate {message['name']!r} subsamples, which changes the posterior; give it all the data"
        )


def _site(message: Message) -> Any:
    run, name, distribution, value = current_run(), message["name"], message["fn"], as_array(message["value"])
    if shape := message["kwargs"].get("sample_shape"):
        distribution = distribution.expand_by(shape)
    if value is None:
        return run.sample(name, distribution, message["scale"])
    if (scanning := _scanning.get()) is not None and any(
        message["value"] is series for series in scanning[2]
    ):
        if np.shape(value)[:1] != (scanning[1],):
            raise InputError(f"{name!r} is in a scan of {scanning[1]} steps, but has shape {np.shape(value)}")
        value = take(value, scanning[0])
    if distribution.event_shape == (0,):  # `numpyro.factor`
        run.factor(name, distribution.log_prob(value), message["scale"])
        return value
    # NumPyro broadcasts an observation against its distribution. A repeated datum is more likely a mistake.
    batch = np.shape(value)[: np.ndim(value) - len(distribution.event_shape)]
    if (
        isinstance(distribution, dist.Distribution)
        and jnp.broadcast_shapes(batch, distribution.batch_shape) == batch
    ):
        distribution = distribution.expand(batch)
    elif np.size(value) == np.prod(distribution.shape()) or np.size(value) == 1:
        fits = jnp.broadcast_shapes(np.shape(value), distribution.shape()) == distribution.shape()
        value = (
            jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, distribution.shape()), value) if fits else value
        )
    run.observe(name, distribution, value, message["scale"])
    return value


def _scan(message: Message) -> Any:
    if message["fn"].__name__ != "scan_wrapper" or message["args"][4] or _scanning.get() is not None:
        raise InputError(
            "of NumPyro's control flow, only a single forward scan is supported; use Switch or Scan"
        )
    function, carry, xs, length, _ = message["args"]
    length = len(jax.tree.leaves(xs)[0]) if length is None else length
    given = [data for _, data in message["kwargs"]["substitute_stack"] if isinstance(data, dict)]
    series = [value for data in given for value in data.values()]

    def step(run: Run, carry: Any, index: Any) -> tuple[Any, Any]:
        token = _scanning.set((index, length, series))
        try:
            return run.execute(function, (carry, take(xs, index)))
        finally:
            _scanning.reset(token)

    return scan_result(*Loop(current_run(), length, step).execute(carry, parallel=False))

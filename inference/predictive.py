"""New data, simulated from each draw of a posterior."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import last_axes
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.inference.chains import Chains
from ppl.inference.execution import Mode, compiled, each
from ppl.inference.population import Population, latent_choices
from ppl.inference.resampling import multinomial
from ppl.inference.summaries import columns
from ppl.interpreter import Run
from ppl.keys import Key, derive, derive_many
from ppl.loops import take
from ppl.trace import Site


@takes_data
def posterior_predictive(
    key: Key, model: GenerativeFunction, posterior: Chains | Population, args: Args | None = None
) -> dict[str, Any]:
    """Draws of all that was observed, by address, with axes (chain, draw, ...). A population is one chain.

    With other `args`, they are predictions for those, and include any choice that the posterior lacks.
    """
    if isinstance(posterior, Chains):
        population, draws = posterior.final, posterior.draws
    else:
        picks = np.asarray(multinomial(derive(key, "pick"), posterior.posterior_weights()))
        population, draws = posterior, {a: np.asarray(v)[picks][None] for a, v in posterior.latents().items()}
    trace, mode = population.trace(0), population.mode
    data = {a for a in trace.addresses if a in trace.observed or trace.is_data(a) is True}
    if missing := set(trace.addresses) - data - draws.keys():
        raise InputError(f"the chains did not record {min(missing)!r}, so nothing can be predicted from them")
    shape = np.shape(next(iter(draws.values())))[:2] if draws else (1, len(population))
    latents = {a: np.reshape(v, (-1, *np.shape(v)[2:])) for a, v in draws.items() if a not in data}
    depths = {address: site.logp.ndim for address, site in trace.sites.items()}
    inputs = (
        derive_many(key, "predict", int(np.prod(shape))),
        model,
        trace.args if args is None else tuple(args),
    )
    results = compiled(_predict, mode)(*inputs, latents, depths, mode)
    results = columns(results) if mode == "eager" else results
    return {address: values.reshape(*shape, *values.shape[1:]) for address, values in results.items()}


def _predict(keys: Key, model: GenerativeFunction, args: Args, latents: Any, depths: Any, mode: Mode) -> Any:
    def site(address: str, value: Any) -> Site:
        exists = ~jnp.isnan(value)
        exists = exists.all(last_axes(exists, depths.get(address, value.ndim)))
        return Site(jnp.nan_to_num(value), jnp.zeros(exists.shape), exists)

    def predict(key: Key, index: Any) -> tuple[Any, None]:
        old = {
            address: site(address, value)
            for address, value in take(jax.tree.map(jnp.asarray, latents), index).items()
        }
        return latent_choices(
            tuple(latents), run_model(model, Run(key, old=old, simulates_data=True), args)
        ), None

    return each(mode, predict, keys, np.arange(len(keys)))[0]

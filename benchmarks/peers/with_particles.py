"""`particles` runs on NumPy, in float64. It has no single-site MH."""

import jax
import numpy as np
import particles
from particles import distributions, smc_samplers, state_space_models

from ppl.inference.benchmark import problems as p

SERIES = p.linear_gaussian_series(100).astype(float)


class LinearGaussian(state_space_models.StateSpaceModel):
    def PX0(self):
        return distributions.Normal()

    def PX(self, t, previous):
        return distributions.Normal(p.DECAY * previous)

    def PY(self, t, previous, x):
        return distributions.Normal(x, p.NOISE)


class TwoModes(smc_samplers.StaticModel):
    def loglik(self, theta, t=None):
        low, high = (sum(p.log_normal(theta[a], m, p.MODE_SCALE**2) for a in "ab") for m in (-p.MODE, p.MODE))
        return np.logaddexp(np.log(p.MODE_WEIGHTS[0]) + low, np.log(p.MODE_WEIGHTS[1]) + high)


class FixedWalk(smc_samplers.ArrayRandomWalk):
    def calibrate(self, weights, x):
        x.shared["chol_cov"] = p.WALK_SCALE * np.eye(2)


def evidence(key, model, count):
    np.random.seed(np.asarray(jax.random.key_data(key)))
    run = particles.SMC(fk=model, N=count, resampling="systematic", ESSrmin=1, collect="off")
    run.run()
    return run.logLt


def bootstrap_filter(key, count, _):
    return evidence(key, state_space_models.Bootstrap(LinearGaussian(), SERIES), count)


def tempering(key, count, num_powers):
    prior = distributions.StructDist({name: distributions.Normal(scale=p.PRIOR_SCALE) for name in "ab"})
    move = smc_samplers.AdaptiveMCMCSequence(FixedWalk(), len_chain=p.WALKS_PER_POWER + 1)
    model = smc_samplers.Tempering(
        TwoModes(prior=prior), wastefree=False, move=move, exponents=p.powers(num_powers)
    )
    return evidence(key, model, count)


TASKS = {"filter": bootstrap_filter, "tempering": tempering}

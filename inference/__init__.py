"""Inference algorithms, written against the trace operations alone."""

from typing import TYPE_CHECKING

from ppl.lazy import lazy_exports as _lazy_exports

if TYPE_CHECKING:
    from ppl.inference.adaptive_nuts import run_nuts, tune_nuts
    from ppl.inference.branching import Fork, branching_filter
    from ppl.inference.chains import Chains, run_chains
    from ppl.inference.checking import Report, check
    from ppl.inference.enumeration import enumerate_posterior
    from ppl.inference.failures import SamplerWarning
    from ppl.inference.filtering import FilterResult, FilterState, filter_start, filter_step, particle_filter
    from ppl.inference.forward import Transition, exact_filter, forward_filter
    from ppl.inference.gibbs_sampling import gibbs
    from ppl.inference.gradients import hmc, mala, nuts, score_gradient
    from ppl.inference.kernels import Kernel, cycle, kernel, mixture, repeat
    from ppl.inference.metropolis import (
        accept,
        involutive_mh,
        mh,
        proposal_mh,
        random_walk_mh,
        surrogate_mh,
        symmetric_mh,
    )
    from ppl.inference.particle_mcmc import Marginal, conditional_smc, particle_mh
    from ppl.inference.population import DeadPopulationWarning, Population
    from ppl.inference.predictive import posterior_predictive
    from ppl.inference.rejection_sampling import rejection
    from ppl.inference.resampling import multinomial, residual, stratified, systematic
    from ppl.inference.saving import load, save
    from ppl.inference.single_site import single_site_mh
    from ppl.inference.smc import importance, rejuvenate, resample, reweight, smc_step
    from ppl.inference.tempering import data_tempered_smc, tempered_smc
    from ppl.inference.variational import GuideFit, fit_guide

__all__ = [
    "Chains",
    "DeadPopulationWarning",
    "FilterResult",
    "FilterState",
    "Fork",
    "GuideFit",
    "Kernel",
    "Marginal",
    "Population",
    "Report",
    "SamplerWarning",
    "Transition",
    "accept",
    "branching_filter",
    "check",
    "conditional_smc",
    "cycle",
    "data_tempered_smc",
    "enumerate_posterior",
    "exact_filter",
    "filter_start",
    "filter_step",
    "fit_guide",
    "forward_filter",
    "gibbs",
    "hmc",
    "importance",
    "involutive_mh",
    "kernel",
    "load",
    "mala",
    "mh",
    "mixture",
    "multinomial",
    "nuts",
    "particle_filter",
    "particle_mh",
    "posterior_predictive",
    "proposal_mh",
    "random_walk_mh",
    "rejection",
    "rejuvenate",
    "repeat",
    "resample",
    "residual",
    "reweight",
    "run_chains",
    "run_nuts",
    "save",
    "score_gradient",
    "single_site_mh",
    "smc_step",
    "stratified",
    "surrogate_mh",
    "symmetric_mh",
    "systematic",
    "tempered_smc",
    "tune_nuts",
]

if not TYPE_CHECKING:
    __getattr__ = _lazy_exports(
        __name__,
        __all__,
        (
            "branching",
            "resampling",
            "failures",
            "kernels",
            "metropolis",
            "population",
            "smc",
            "chains",
            "checking",
            "enumeration",
            "filtering",
            "forward",
            "gibbs_sampling",
            "gradients",
            "particle_mcmc",
            "rejection_sampling",
            "saving",
            "single_site",
            "tempering",
            "adaptive_nuts",
            "predictive",
            "variational",
        ),
    )

"""Inference algorithms, written against the trace operations alone."""

from ppl.inference.enumeration import enumerate_posterior
from ppl.inference.kernels import Kernel, cycle, kernel, mixture, repeat
from ppl.inference.metropolis import accept, involutive_mh, mh, proposal_mh
from ppl.inference.population import DeadPopulationWarning, Population
from ppl.inference.rejection_sampling import rejection
from ppl.inference.resampling import multinomial, residual, stratified, systematic
from ppl.inference.smc import importance, rejuvenate, resample, reweight, smc_step

__all__ = [
    "DeadPopulationWarning",
    "Kernel",
    "Population",
    "accept",
    "cycle",
    "enumerate_posterior",
    "importance",
    "involutive_mh",
    "kernel",
    "mh",
    "mixture",
    "multinomial",
    "proposal_mh",
    "rejection",
    "rejuvenate",
    "repeat",
    "resample",
    "residual",
    "reweight",
    "smc_step",
    "stratified",
    "systematic",
]

"""Drawing from and scoring NumPyro distributions, rightly in float32 and with the checks that `jit` drops."""

from numpyro.distributions import Distribution

from ppl.density.sampling import draw
from ppl.density.scoring import log_density
from ppl.density.supports import bijection, coerce, has_fixed_support, kind_of, placeholder, support_of

__all__ = [
    "Distribution",
    "bijection",
    "coerce",
    "draw",
    "has_fixed_support",
    "kind_of",
    "log_density",
    "placeholder",
    "support_of",
]

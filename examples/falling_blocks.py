"""Which colour falls? From a sentence to a rating, and the same model under rejection sampling."""

import jax

from ppl.inference import rejection
from ppl.models.blockworld import predict, translate, world

program = translate("A tall red tower stands on the left, and all the yellow blocks are in the middle.")
print(program)
print(f"mean rating {predict(program, runs=100).mean:.1f} (1 is more red, 7 more yellow)")

# `world` is an ordinary generative function. Its physics runs only on the scenes that fit.
posterior = rejection(jax.random.key(0), world, (program,), None, 50, batch_size=2000)
red, yellow = posterior.mean(lambda trace: trace.retval[1])
print(f"on the floor: {red:.1f} red and {yellow:.1f} yellow blocks")

"""The theory of a game, its likelihood and its moves inside a model of your own: do the things in it often interact?"""

import jax
import numpyro.distributions as dist

from ppl import call, gen, sample
from ppl.inference import cycle, importance, kernel, mh, run_chains
from ppl.models.vgdl import Learner, Prior, learn, load_game, play_and_advice, theory_prior

learner = Learner()
learn(load_game("vault"), oracle=True, on_episode=learner.watch)


@gen
def busyness(evidence):
    rules = call("rules", theory_prior, Prior(interacts=sample("rate", dist.Beta(1.0, 4.0))), evidence.known)
    call("play", play_and_advice, rules, evidence)
    return rules


start = importance(jax.random.key(0), busyness, (learner.evidence(),), None, 4)
move = cycle(learner.moves(busyness), kernel(mh, busyness, "rate"))
chains = run_chains(
    jax.random.key(1), move, start, 4000, burn_in=500, record=lambda trace: {"rate": trace["rate"]}
)
print(f"A pair of colours has a rule with probability {chains['rate'].mean():.2f}")

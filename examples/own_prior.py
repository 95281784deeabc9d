"""Learn a game under a prior with other numbers, and under one that is a model of your own."""

import numpyro.distributions as dist

from ppl import call, factor, gen, sample
from ppl.models.vgdl import Prior, learn, load_game, theory_prior

wary = Prior(
    classes={"Immovable": 0.6}, contacts={("player", "wanderer"): {"killSprite": 0.7}}, wins={"still": 0.2}
)


@gen
def one_goal(known):
    """A game may be sparse or busy, and it seldom has more than one colour to clear."""
    rules = call("rules", theory_prior, Prior(interacts=sample("density", dist.Beta(2.0, 8.0))), known)
    factor("goals", -3.0 * (rules.must_go.sum() > 1))
    return rules


for prior in (wary, one_goal):
    result = learn(load_game("vault"), prior=prior, max_frames=500)
    print(f"{result.levels_won} levels won, {result.lives_lost} lives lost")

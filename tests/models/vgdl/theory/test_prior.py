import json
import runpy
from pathlib import Path

import jax
import numpy as np
import numpyro.distributions as dist
import pytest

from ppl import call, gen, sample
from ppl.errors import InputError
from ppl.inference import cycle, importance, kernel, mh, run_chains
from ppl.models.vgdl import (
    Learner,
    Prior,
    Session,
    learn_prior,
    load_game,
    play_and_advice,
    theory_prior,
)
from ppl.models.vgdl.generation.themes import draw_theory
from ppl.models.vgdl.syntax.disguise import disguise
from ppl.models.vgdl.theory.model import as_choices, game_model
from ppl.models.vgdl.theory.space import Field
from ppl.models.vgdl.theory.sweep import Manner, sweep
from ppl.models.vgdl.theory.theorist import Theorist
from ppl.models.vgdl.theory.transfer import census
from tests.models.vgdl.support import small_game, watch

EXAMPLES = Path(__file__).parents[4] / "examples"
TIED = Prior(
    classes={"Chaser": 0.5}, contacts={("player", "chaser"): {"killSprite": 0.9}}, wins={"chaser": 0.6}
)
BUMP = small_game(
    "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY", "avatar wall > stepBack", "aw"
)


def shown(game, keys, **settings):
    session, learner = Session(game), Learner(frames_per_key=1, **settings)
    learner.begin(session.observe())
    for key in keys:
        learner.observe(key, session.step(key))
    return learner


def test_draws_have_the_probabilities_that_were_asked_for():
    known = draw_theory(np.random.default_rng(0), 16)[1]

    def flags(key):
        rules = theory_prior.simulate(key, (TIED, known)).retval
        return (
            rules.has_class("Chaser"),
            rules.has_rule("killSprite")[0, :-1],
            rules.must_go,
            rules.theory.colors[0],
        )

    chases, kills, must_go, avatar = map(
        np.asarray, jax.jit(jax.vmap(flags))(jax.random.split(jax.random.key(0), 300))
    )
    others = (np.arange(16) > 0) & (np.arange(16) != avatar[:, [Field.STYPE]])
    assert chases[others].mean() == pytest.approx(0.5, abs=0.03)
    assert (
        kills[others & chases].mean() == pytest.approx(0.9, abs=0.03)
        and kills[others & ~chases].mean() < 0.12
    )
    assert [must_go[others & flag].mean() for flag in (chases, ~chases)] == pytest.approx(
        [0.6, 0.1], abs=0.04
    )


def test_the_native_chain_scores_a_prior_by_sorts_as_the_model_does():
    theorist = watch(Theorist(prior=TIED), load_game("orchard"), ["RIGHT", "DOWN"] * 3)
    target, theory, assess = theorist.target, theorist.best, jax.jit(game_model.assess)
    for seed in range(4):
        swept = sweep(seed, theory, target, theorist.aim(target), 500, Manner.METROPOLIS)
        before, after = (
            assess(theorist.arguments(target), as_choices(t, target.known))[0] for t in (theory, swept.theory)
        )
        assert swept.gain == pytest.approx(float(after - before), abs=0.05)
        theory = swept.theory


def test_a_prior_alone_puts_nothing_in_the_best_theory():
    prior = Prior(interacts=0.9, effects={"killSprite": 0.9}, wins=0.9, time_loses=0.75)
    learner = shown(BUMP, ["noop"] * 3, prior=prior)
    assert not learner.mind.game.rules and len(learner.mind.game.endings) == 1
    assert not [ending for ending in learner.beliefs().game.endings if not ending.types]


def test_an_impossible_effect_is_never_believed_even_on_advice():
    beliefs = shown(
        BUMP, ["noop"] * 3, prior=Prior(effects={"bounceForward": 0}), advice=["Push the gray."]
    ).beliefs()
    assert not [rule for _, game in beliefs.samples for rule in game.rules if rule.effect == "bounceForward"]


def test_a_nested_theory_gives_its_models_other_choice_the_exact_posterior():
    """Walking through a colour rules out a block in any of the pair's four rules."""
    fog = small_game(
        "avatar > MovingAvatar color=BLUE; fog > Immovable color=GRAY", "fog fog > stepBack", ".a.f.."
    )
    learner = shown(fog, ["right"] * 3)

    @gen
    def model(evidence):
        rate = 0.1 + 0.6 * sample("busy", dist.Bernoulli(0.5))
        prior = Prior(
            classes={"Immovable": 0.999},
            avatars={"MovingAvatar": 0.999},
            interacts=rate,
            effects={"stepBack": 0.999},
        )
        call(
            "play",
            play_and_advice,
            rules := call("deep", gen(lambda: call("er", theory_prior, prior, evidence.known))),
            evidence,
        )
        return rules

    start = importance(jax.random.key(0), model, (learner.evidence(),), None, 8)
    move = cycle(learner.moves(model, 60), kernel(mh, model, "busy"))
    chains = run_chains(
        jax.random.key(1), move, start, 400, burn_in=50, record=lambda trace: {"busy": trace["busy"]}
    )
    assert chains["busy"].mean() == pytest.approx(0.3**2 / (0.3**2 + 0.9**2), abs=0.04)


def test_a_prior_that_is_a_model_shapes_the_samples_and_the_best_theory(capsys):
    one_goal = runpy.run_path(str(EXAMPLES / "own_prior.py"))["one_goal"]
    assert capsys.readouterr().out.count("4 levels won") == 2
    # Three colours vanish together, so without the factor each set of them wins about as the prior has it.
    gems = {"ruby": "RED", "jade": "GREEN", "topaz": "GOLD"}
    game = small_game(
        ";".join(
            ["avatar > MovingAvatar color=BLUE", *(f"{gem} > Immovable color={gems[gem]}" for gem in gems)]
        ),
        ";".join(f"{gem} avatar > killSprite" for gem in gems),
        "a.rjt",
        endings="SpriteCounter stype=topaz win=True",
    )
    several = []
    for prior in (None, one_goal):
        weights, theories = shown(game, ["right"] * 4, prior=prior).mind.draw(20)
        several.append(weights @ [(theory.colors[1:, Field.WIN] > 0).sum() > 1 for theory in theories])
    odds = 1 / 0.9**2 - 1
    assert several == pytest.approx([odds / (1 + odds), odds / (np.e**3 + odds)], abs=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": {"Chaserr": 0.1}}, "did you mean 'Chaser'"),
        ({"effects": {"stepBack": 0.7, "killSprite": 0.7}}, "add up to 1.4"),
        ({"contacts": {("player", "red"): {}}}, "unknown name 'red'"),
        ({"interacts": "half"}, "must be a probability"),
        ({"wins": {"still": float("nan")}}, "must be a probability"),
    ],
)
def test_a_bad_prior_is_refused_in_a_file_too(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Prior(**settings)
    record = {k: {" ".join(p): v[p] for p in v} if k == "contacts" else v for k, v in settings.items()}
    (tmp_path / "p.json").write_text(json.dumps({"format": "hearsay-prior", "version": 1, **record}))
    with pytest.raises(InputError, match=f"p.json: .*{message}"):
        Prior.load(tmp_path / "p.json")


def test_a_learned_prior_follows_the_games_and_not_their_names_or_colours(tmp_path):
    def game(effect):
        sprites = "avatar > MovingAvatar color=BLUE; bat > RandomNPC color=RED; gem > Immovable color=GOLD"
        rules = f"avatar bat > {effect}; gem avatar > killSprite"
        return small_game(sprites, rules, "a.b.g", endings="SpriteCounter stype=gem win=True")

    games = [game("killSprite")] * 30 + [game("stepBack")] * 10
    prior = learn_prior(games)
    assert [prior.contacts["player", "wanderer"][e] for e in ("killSprite", "stepBack")] == pytest.approx(
        [0.75, 0.25], abs=0.08
    )
    assert (
        prior.wins["still"] > 0.9 > 0.1 > prior.wins["wanderer"]
        and prior.contacts["wanderer", "player"]["nothing"] > 0.9
    )
    assert learn_prior([disguise(game, n) for n, game in enumerate(games)]).as_json() == prior.as_json()
    prior.save(tmp_path / "prior.json")
    loaded = Prior.load(tmp_path / "prior.json")
    assert loaded.as_json() == prior.as_json()
    for dialect in ("colas", "empa"):
        tables = Theorist(prior=loaded, dialect=dialect).tables
        assert all(np.allclose(table.sum(-1), 1, atol=1e-4) for table in tables[:-1])


def test_beliefs_count_only_for_what_play_tested():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY; bat > Immovable color=RED",
        "avatar wall > stepBack; avatar bat > killSprite",
        ".aw..b",
    )
    counts = census(shown(game, ["left", "right", "right"] * 4).beliefs())
    assert sorted(effect for _, effect in counts["contacts"].elements()) == ["nothing", "stepBack"]
    assert not counts["wins"]

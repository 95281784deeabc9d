from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import stats

from ppl.inference import check, rejection
from ppl.models.vgdl import Prior, infer, learn
from ppl.models.vgdl.generation.themes import draw_theory
from ppl.models.vgdl.rules.grid import Action
from ppl.models.vgdl.theory import kernel_task
from ppl.models.vgdl.theory.assertions import Assertion, Entry, judge, packed
from ppl.models.vgdl.theory.beliefs import beliefs_of
from ppl.models.vgdl.theory.likelihood import fit
from ppl.models.vgdl.theory.model import Evidence, game_model
from ppl.models.vgdl.theory.space import JOINTLY, Field, Part, Tables, plainest, space_of
from ppl.models.vgdl.theory.steps import sweeping
from ppl.models.vgdl.theory.sweep import Manner
from ppl.models.vgdl.theory.theorist import Theorist
from ppl.models.vgdl.theory.witness import Script
from tests.models.vgdl.support import index_of, prior_game, small_game, watch

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def problem():
    args, aim = kernel_task.tiny_problem()
    return args, aim, kernel_task.exact_features(*args)


def test_enumeration_gives_the_posterior_worked_out_by_hand(problem):
    effects, (wall_goes, coin_goes) = problem[2][:12].reshape(4, 3), problem[2][12:]
    # The wall blocks if either rule is stepBack, whatever the other is: 0.3 / (1 - 0.7 ** 2).
    assert effects[0, 1] == pytest.approx(effects[2, 1], abs=1e-4)
    assert effects[0, 1] == pytest.approx(0.3 / 0.51, abs=1e-4)
    assert (effects[1, 0], effects[3, 2]) == pytest.approx((1, 1), abs=1e-4)
    # A claim heard at 0.6, from a teacher of mean reliability 0.8072, removes that share of the doubt.
    assert (wall_goes, coin_goes) == pytest.approx((0.3, 1 - 0.7 * (1 - 0.6 * 0.8072)), abs=1e-3)


def test_the_checker_passes_our_move_and_fails_the_uncorrected_one(problem):
    args, aim, _ = problem
    exact = rejection(KEY, game_model, args, None, 300, batch_size=2000, log_bound=1.0, mode="sequential")
    settings = {"posterior": exact, "num_moves": 3, "identities": False, "mode": "sequential"}
    report = check(KEY, game_model, args, (), sweeping(aim, 30), **settings)
    assert report, report
    assert not check(KEY, game_model, args, (), sweeping(aim, 30, Manner.UNCORRECTED), **settings)


def watched(game, seed, keys=("RIGHT",) * 60, prior=None):
    """The real theorist, thinking at every frame as its schedule has it."""
    theorist = Theorist(seed, dialect=game.dialect)
    theorist.tables = prior or theorist.tables
    for level in range(len(game.levels)):
        watch(theorist, game, keys, level, thinks=True)
    return theorist


def posterior_mean(theorist, statistic, rounds=8):
    weights, theories = theorist.draw(rounds)
    return np.tensordot(weights, [statistic(theory) for theory in theories], 1)


def test_the_learner_matches_enumeration_over_classes_cooldowns_and_rules():
    """A bat in a nook, seen for a few frames. It may be still, or wander and be blocked in either of two ways."""
    game = small_game(
        "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY; bat > Immovable color=RED",
        "bat wall > stepBack",
        "a....../......./....w../...wb../....w..",
    )
    color, pair, clock = (np.zeros_like(t) + (np.arange(t.shape[-1]) == 0) for t in Theorist().tables.plain)
    classes, block, cooldowns = [0, index_of("RandomNPC")], index_of("stepBack"), [0, 1, 3]
    color[Field.CLASS, classes], color[Field.COOLDOWN, cooldowns] = 1 / 2, 1 / 3
    pair[0, Part.EFFECT, [0, block]] = 1 / 2
    prior = Tables.independent(color, pair, clock)
    theorists = [watched(game, seed, ["NOOP"] * 4, prior) for seed in range(3)]
    bat, wall = map(theorists[0].tracker.colors.index, ("RED", "GRAY"))

    # Walls that wandered would have shown it. The bat rests through 4, 2 or 1 moves, each blocked with odds of 3/4.
    def statistic(theory):
        wanders = theory.colors[bat, Field.CLASS] != 0
        return [
            wanders,
            wanders and theory.colors[bat, Field.COOLDOWN] == 3,
            theory.rules[bat, wall, 0, 0] == block,
        ]

    rows, odds = [], []
    for bat_class, bat_wait, wall_class, wall_wait, *rules in np.ndindex(2, 3, 2, 3, 2, 2):
        theory = plainest(16)
        theory.colors[[bat, wall], Field.CLASS] = classes[bat_class], classes[wall_class]
        theory.colors[[bat, wall], Field.COOLDOWN] = cooldowns[bat_wait], cooldowns[wall_wait]
        theory.rules[[bat, wall], [wall, bat], 0, Part.EFFECT] = block * np.array(rules)
        moves = [
            4 // (cooldowns[wait] + 1) * bool(cls)
            for cls, wait in ((bat_class, bat_wait), (wall_class, wall_wait))
        ]
        rows.append(statistic(theory))
        odds.append((0.75 * any(rules)) ** moves[0] * (0.25 * any(rules)) ** (3 * moves[1]))
    exact = np.average(rows, 0, odds)
    assert 0.2 < exact[0] < 0.4
    for theorist in theorists:
        assert posterior_mean(theorist, statistic, 20) == pytest.approx(exact, abs=0.08)


def test_walls_that_never_moved_are_believed_still_by_every_seed():
    room = "/".join(["w" * 19, "wa" + "." * 16 + "w", *["w" + "." * 17 + "w"] * 6, "w" * 19])
    game = small_game(
        "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY", "avatar wall > stepBack", room
    )
    shares = []
    for seed in range(5):
        beliefs = beliefs_of(watched(game, seed, ["NOOP"] * 14))
        shares += [belief.probability for belief in beliefs.statements if belief.text == "Gray stays still."]
    # What is left is the prior's chance of a mover with a cooldown of over 14 frames.
    assert len(shares) == 5 and min(shares) > 0.8 and np.ptp(shares) < 0.15


def test_a_win_that_takes_several_colours_has_its_exact_posterior():
    gems = {"ruby": "RED", "jade": "GREEN", "pearl": "WHITE", "topaz": "GOLD"}
    game = small_game(
        ";".join(["avatar > MovingAvatar color=BLUE", *(f"{g} > Immovable color={gems[g]}" for g in gems)]),
        ";".join(f"{gem} avatar > killSprite" for gem in gems),
        *("arjpt.", "at.jpr.", "ar.j.tp."),
        endings="MultiSpriteCounter stype1=ruby stype2=jade stype3=pearl stype4=topaz win=True",
    )
    shares = []
    for seed in range(5):
        theorist = watched(game, seed)
        kinds = [theorist.tracker.colors.index(color) for color in gems.values()]
        shares.append(posterior_mean(theorist, lambda theory: theory.colors[:, Field.WIN] == JOINTLY)[kinds])
    # Each colour that went last is needed. Jade never did, so it keeps its prior.
    assert np.mean(shares, 0) == pytest.approx([1, 0.095 / 0.995, 1, 1], abs=0.1)


def test_untested_rules_end_at_their_prior_and_not_at_one_ancestors_guess():
    bystanders = dict(
        zip("bcdefhij", ["RED", "GREEN", "WHITE", "BLACK", "PINK", "BROWN", "GRAY", "ORANGE"], strict=True)
    )
    game = small_game(
        "avatar > MovingAvatar color=BLUE; gem > Immovable color=GOLD;"
        + ";".join(f"{name} > Immovable color={color}" for name, color in bystanders.items()),
        "gem avatar > killSprite",
        "a........g/.bcdefhij.",
        endings="SpriteCounter stype=gem win=True",
    )
    shares = []
    for seed in range(3):
        theorist = watched(game, seed)
        ruled = posterior_mean(theorist, lambda theory: theory.rules[..., 0, Part.EFFECT] > 0)
        index = theorist.tracker.colors.index
        shares.append(ruled[index("BLUE"), list(map(index, bystanders.values()))])
    assert np.mean(shares) == pytest.approx(0.25, abs=0.03)
    assert np.std(shares) < 0.05  # 160 independent draws would give 0.034


def test_a_removal_that_a_push_forestalls_is_not_believed_by_accident():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; box > Passive color=RED; gem > Immovable color=GOLD",
        "box avatar > bounceForward; gem box > killSprite",
        "ab.....g.",
        endings="SpriteCounter stype=gem win=True",
    )
    theorist = watched(game, 0)
    box, kill = theorist.tracker.colors.index("RED"), index_of("killSprite")
    removes = posterior_mean(theorist, lambda theory: (theory.rules[box, 0, :, Part.EFFECT] == kill).any())
    # It is as the prior has it where the push is written the other way round, and nearly impossible otherwise.
    assert removes < theorist.tables.pair[:, Part.EFFECT, kill].sum()


def test_ranks_are_uniform_on_games_from_the_prior():
    """Simulation-based calibration, of the likelihood itself and of how much a theory says."""
    ranks = []
    for rng in map(np.random.default_rng, range(40)):
        game, truth, colors = prior_game(rng, 4, size=(6, 5), with_theory=True)
        theorist = Theorist(int(rng.integers(100)))
        theorist.tracker.colors += colors
        watch(theorist, game, rng.integers(len(Action), size=12), thinks=True)
        known, experience, count = theorist.known, theorist.witness.experience(), len(colors)

        def statistics(theory, known=known, experience=experience, count=count, rng=rng):
            effects = theory.rules[..., Part.EFFECT] * known.met[..., None]
            counts = (
                (effects > 0).sum(),
                theory.colors[1:count, Field.CLASS].sum(),
                (theory.colors[1:count, Field.WIN] > 0).sum(),
            )
            return np.array([fit(theory, known, experience).log_likelihood, *counts]) + rng.random(4) * 0.01

        draws = [statistics(theory) for theory in theorist.draw(1)[1]]
        ranks.append((np.sum(draws < statistics(truth), 0) + rng.random(4)) / (len(draws) + 1))
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.005


def test_the_model_runs_forward_to_play_and_advice_that_it_then_explains():
    known = draw_theory(np.random.default_rng(0), 3)[1]
    prior = Prior().tables(space_of(known.vocabulary), known.capacity)
    script = Script(np.array([[0, -1, 1, -1], [-1, 2, -1, -1]]), [Action.RIGHT, Action.DOWN, Action.NOOP])
    topics = packed(
        [Assertion(0, [[Entry(0, (1, Field.SINGLETON), (n % 2,))]], 1.0) for n in range(32)], prior, 16
    )
    truths = []
    for key in jax.random.split(KEY, 6):
        trace = game_model.simulate(key, (prior, Evidence(known, script, topics)))
        theory, experience, advice = trace.retval.theory, trace["seen/experience"], trace["seen/advice"]
        assert experience.scenes.count >= 3
        assert not fit(theory, known, experience).exceptions.any()
        truths += judge(theory, advice).truths[: advice.count].tolist()
    assert len(truths) > 10 and np.mean(truths) > 0.7  # half of the topics are true


def test_advice_is_in_the_samples_and_an_uncertain_statement_has_its_rival():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; gem > Immovable color=GOLD; fig > Immovable color=GREEN;"
        "trap > Immovable color=RED",
        "gem avatar > killSprite; fig avatar > killSprite; avatar trap > killSprite",
        "a.g...../......../.......t",
        endings="SpriteCounter stype=gem win=True",
    )
    beliefs = learn(game, advice=["Red kills you."]).beliefs
    kills = sum(
        w
        for w, sample in beliefs.samples
        if any((r.actor, r.partner) == ("blue", "red") for r in sample.rules)
    )
    assert 0.7 < kills < 1
    both = replace(game, mapping=(*game.mapping, ("x", ("gem", "fig"))), levels=(("a.x.",),))
    episodes = []
    learn(both, oracle=True, on_episode=episodes.append)
    (win,) = (belief for belief in infer(episodes).statements if belief.text.startswith("You win"))
    assert 0.3 < win.probability < 0.6 and 0.3 < win.rival[1] < 0.6
    assert {win.text, win.rival[0]} == {f"You win when no {color} is left." for color in ("gold", "green")}

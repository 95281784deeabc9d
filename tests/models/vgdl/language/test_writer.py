from dataclasses import replace
from random import Random

import jax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl.models.vgdl import bundled_games, load_game
from ppl.models.vgdl.language.claims import MAX_LENGTH, Claim, claims_of, colors_of
from ppl.models.vgdl.language.listening.listener import built_in_listener
from ppl.models.vgdl.language.speaking.speaker import speaker
from ppl.models.vgdl.language.speaking.wording import careful_sentences
from ppl.models.vgdl.language.speaking.writer import write_advice
from ppl.models.vgdl.theory.beliefs import Belief, Beliefs

VITAL = ("player", "kills", "win", "protect", "survive")


def read_back(message, game):
    return set(built_in_listener().read(message, colors_of(game)).claims)


@settings(max_examples=200)
@given(st.integers(0, 10**6))
def test_advice_from_the_true_rules_holds_no_false_claim_and_every_vital_one(game_from_prior, seed):
    game = game_from_prior(seed)
    truths, message = claims_of(game), write_advice(game, seed=seed)
    assert len(message) <= MAX_LENGTH
    assert {claim for claim in truths if claim.predicate in VITAL} <= read_back(message, game) <= set(truths)


def test_the_listener_recovers_what_each_sentence_asserts(game_from_prior):
    asserted = recovered = 0
    for seed in range(60):
        game = game_from_prior(seed)
        for text, claims in careful_sentences(claims_of(game), claims_of(game), Random(seed)):
            assert claims <= set(claims_of(game))
            asserted, recovered = asserted + len(claims), recovered + len(claims & read_back(text, game))
    assert recovered > 0.97 * asserted > 500


@pytest.mark.parametrize("name", bundled_games())
def test_advice_is_short_and_repeats_with_its_seed(name):
    game = load_game(name)
    messages = [write_advice(game, seed=seed) for seed in (0, 0, 1, 2, 3)]
    assert messages[0] == messages[1] and len(set(messages)) > 1
    assert all(len(message) < 600 and "arrow keys" in message for message in messages)


def believing(best, *samples, untested=()):
    return Beliefs(best, tuple(Belief("", 1.0, sprite) for sprite in best.types), untested, samples)


def without_rules_for(game, name):
    return replace(game, rules=tuple(rule for rule in game.rules if name not in (rule.actor, rule.partner)))


@pytest.mark.parametrize(
    ("share", "said", "hedged"), [(0.95, True, False), (0.7, True, True), (0.4, False, False)]
)
def test_a_belief_is_stated_hedged_or_left_out(share, said, hedged):
    game = load_game("orchard")
    message = write_advice(believing(game, (share, game), (1 - share, without_rules_for(game, "toadstool"))))
    assert (Claim("kills", ("PURPLE",)) in read_back(message, game), "Not sure" in message) == (said, hedged)


def test_what_only_the_particles_hold_is_not_said():
    game = load_game("orchard")
    assert "purple" not in write_advice(believing(without_rules_for(game, "toadstool"), (1.0, game)))


def test_an_untouched_colour_is_never_called_safe():
    game = without_rules_for(load_game("orchard"), "wasp")
    assert Claim("safe", ("GOLD",)) in read_back(write_advice(believing(game, (1.0, game))), game)
    message = write_advice(believing(game, (1.0, game), untested=("wasp",)))
    assert "I never touched gold" in message
    assert not any("GOLD" in claim.colors for claim in read_back(message, game))


def test_a_writer_who_never_won_says_so():
    game = load_game("orchard")
    game = replace(game, endings=tuple(ending for ending in game.endings if not ending.win))
    message = write_advice(believing(game, (1.0, game)))
    assert "not sure how to win" in message
    assert not any(claim.predicate in ("win", "survive") for claim in read_back(message, game))


def test_the_speaker_is_a_generative_function():
    game = load_game("vault")
    first, second = (speaker.simulate(jax.random.key(seed), (game,)) for seed in (0, 1))
    weight, message = speaker.assess((game,), first.choices)
    assert message == first.retval != second.retval
    assert weight == pytest.approx(first.score)

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from ppl import Scan, gen, sample
from ppl.errors import InputError
from ppl.inference import importance, kernel, mh, particle_filter, smc_step
from ppl.lm import Chat

KEY = jax.random.key(0)
PLACES = ["farm", "harbour", "library"]


def prompt(place):
    return f"At the {PLACES[place]} we saw many"


@pytest.fixture
def lm(language_model):
    return language_model()


@pytest.mark.parametrize("mode", ["vmap", "eager"])
def test_observed_text_weighs_particles_in_one_batch(lm, mode, monkeypatch):
    @gen
    def model():
        place = sample("place", dist.Categorical(jnp.ones(3) / 3))
        sample(
            "said", lm.text(lambda place: Chat(prompt(place), mode), place, temperature=0.5, complete=False)
        )

    batches, compute = [], lm._backend.scores
    monkeypatch.setattr(
        lm._backend, "scores", lambda requests: batches.append(len(requests)) or compute(requests)
    )
    particles = importance(KEY, model, (), {"said": "Old boats"}, 30, mode=mode)
    exact = lm.score([Chat(prompt(place), mode) for place in range(3)], "Old boats", 0.5)
    assert particles.scores == pytest.approx(exact[particles["place"]] - np.log(3), abs=1e-3)
    assert batches == [3]


def test_compiled_smc_with_moves_reaches_the_exact_posterior(lm):
    answers = [" animals", " ships", " books"]

    @gen
    def model():
        place = sample("place", dist.Categorical(jnp.ones(3) / 3))
        sample("said", lm.text(prompt, place, temperature=2.0, complete=False))
        sample("answer", lm.choice(prompt, place, answers=answers, temperature=2.0))

    prompts = [prompt(place) for place in range(3)]
    joint = np.exp(lm.score(prompts, " old men", 2.0) + lm.score_answers(prompts, answers, 2.0)[:, 1])
    particles = importance(KEY, model, (), {"said": " old men", "answer": 0}, 3000)
    particles = smc_step(
        KEY, model, particles, observations={"answer": 1}, kernel=kernel(mh, model, ["place"])
    )
    assert particles.mean(lambda trace: jnp.arange(3) == trace["place"]) == pytest.approx(
        joint / joint.sum(), abs=0.04
    )


def test_a_filter_observes_a_series_of_texts_by_index(lm):
    texts = [" cows", " ships and sailors"]

    @gen
    def day(carry, _):
        place = sample("place", dist.Categorical(jnp.ones(3) / 3))
        sample("said", lm.text(prompt, place, complete=False, indexing=texts))
        return carry, None

    result = particle_filter(KEY, Scan(day, length=3), (0.0,), {"said": jnp.array([1, 0, 1])}, 3000)
    each = np.log(np.exp(lm.score([[prompt(place)] for place in range(3)], texts)).mean(0))
    assert result.log_evidence == pytest.approx(each[[1, 0, 1]].sum(), abs=0.15)


def test_tokens_are_drawn_in_compiled_code(lm):
    @gen
    def model():
        first = sample("first", lm.token("She turned", temperature=0.3))
        sample("second", lm.token("She turned", after=jnp.array([first, -1]), temperature=0.3))

    particles = importance(KEY, model, (), None, 200)
    chances = np.exp(lm.next_token("She turned", 0.3))
    assert np.mean(particles["first"] == chances.argmax()) == pytest.approx(chances.max(), abs=0.1)
    text = "".join(lm.vocabulary[particles[name][0]] for name in ("first", "second"))
    assert particles.scores[0] == pytest.approx(lm.score("She turned", text, 0.3), abs=1e-2)


def test_a_length_cap_is_a_forced_stop(lm):
    """The texts are the empty one and each token that is not a stop, with no factor for ending."""

    @gen
    def model():
        return sample("said", lm.text("Thank you very much", max_tokens=1, stop=".", temperature=0.8))

    chances = np.exp(lm.next_token("Thank you very much", 0.8))
    stop = sum(
        p for p, token in zip(chances, lm.vocabulary, strict=True) if "." in token or "endoftext" in token
    )
    for text, expected in [
        ("", stop),
        (" for", chances[lm.vocabulary.index(" for")]),
        (" for it", 0),
        (".", 0),
    ]:
        assert np.exp(model.assess((), {"said": text})[0]) == pytest.approx(expected, abs=1e-4)
    drawn = [model.simulate(key, ()).retval for key in jax.random.split(KEY, 60)]
    assert drawn.count(" for") / 60 == pytest.approx(chances[lm.vocabulary.index(" for")], abs=0.17)
    with pytest.raises(InputError, match="compiled code cannot draw a text"):
        importance(KEY, model, (), None, 2)

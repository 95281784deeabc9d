import itertools
import re

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from ppl.errors import InputError
from ppl.inference.branching import branching_filter, thin
from ppl.inference.steering import _Writer
from ppl.lm import Chat, Grammar, Regex, steer

KEY = jax.random.key(0)
PARTS = (
    [" The red", " A mauve", " Each zygotic"],
    [" fox", " axolotl"],
    [" sleeps.", " perambulates!", " sings 東京🙂"],
)
TEXTS = ["".join(words) for words in itertools.product(*PARTS)]
PATTERN = "".join(f"({'|'.join(map(re.escape, words))})" for words in PARTS)
SPELLERS = [
    ("distilbert/distilgpt2", "She said:"),
    ("distilbert/distilgpt2", "She said: "),
    ("HuggingFaceTB/SmolLM2-135M-Instruct", Chat("Say something.")),
    ("google/flan-t5-small", "Say something."),
]


def assert_exact(result, lm, prompt, texts, extra=0.0):
    scores = lm.score(prompt, texts, complete=True) + extra
    assert result.log_evidence == pytest.approx(logsumexp(scores), abs=2e-3) and set(result.posterior) <= set(
        texts
    )
    assert [result.posterior.get(text, 0) for text in texts] == pytest.approx(softmax(scores), abs=2e-3)


def test_a_small_language_with_rare_words_and_split_characters_is_exact(language_model):
    lm = language_model()
    assert_exact(result := steer(KEY, lm, "She said:", Regex(PATTERN)), lm, "She said:", TEXTS)
    assert result.exact
    assert_exact(steer(KEY, lm, "She said:", Regex(" 東京(🙂|é)")), lm, "She said:", [" 東京🙂", " 東京é"])


@pytest.mark.parametrize(("name", "prompt"), SPELLERS[1:])
def test_spaces_at_the_start_are_as_a_score_has_them(language_model, name, prompt):
    lm = language_model(name)
    texts = ["", "yes", "no", "yes indeed", "no indeed"]
    assert_exact(steer(KEY, lm, prompt, Regex(r"^((yes|no)( indeed)?)?$")), lm, prompt, texts)


def test_a_grammar_splits_into_terminals_in_any_way(language_model):
    lm = language_model()
    grammar = Grammar(
        'start: " " A "bd" | " " LONG | "(" inner ")"\ninner: /[xy]/ "z"i?\nA: "a"\nLONG: "abc" | /a{2,3}/ "ab"'
    )
    texts = [" abd", " abc", " aaab", " aaaab", *(f"({a}{b})" for a in "xy" for b in ("", "z", "Z"))]
    assert_exact(steer(KEY, lm, "Code:", grammar), lm, "Code:", texts)
    spaced = Grammar('start: "a" "b"\n%ignore " "')
    texts = [
        text
        for n in itertools.product(range(5), repeat=3)
        if len(lm.encode(text := "{}a{}b{}".format(*(" " * k for k in n)), "Code:")) <= 3
    ]
    assert_exact(steer(KEY, lm, "Code:", spaced, max_tokens=3), lm, "Code:", texts)


@pytest.mark.parametrize(("name", "prompt"), SPELLERS)
@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from([" ", "\n", "the", "'", "re", "s", "12", "3", "é", "HEL", "lo", ".", "\t"]),
        min_size=1,
        max_size=8,
    )
)
def test_no_beginning_of_a_tokenizers_own_spelling_is_ruled_out(language_model, name, prompt, pieces):
    lm, text = language_model(name), "".join(pieces)
    ids, speller = lm.encode(text, prompt), lm._guided(prompt, Regex("(?s).*"))[0]
    if lm.decode(ids, prompt) == text:  # T5 loses some characters
        assert all(speller.may_go_on(ids[:n], lm._tokens.spell(ids[:n])) for n in range(1, len(ids) + 1))


def test_a_potential_counts_and_moves_keep_the_posterior(language_model):
    lm, texts = (
        language_model(),
        [f" {a} {b}" for a in ("one", "two", "three") for b in ("days", "men", "years")],
    )
    constraint = Regex(" (one|two|three) (days|men|years)")

    def potential(text, complete):
        return 2.0 * ("men" in text)

    scores = lm.score("After", texts, complete=True) + [potential(text, True) for text in texts]
    assert_exact(
        steer(KEY, lm, "After", constraint, potentials=[potential]),
        lm,
        "After",
        texts,
        scores - lm.score("After", texts, complete=True),
    )
    writer, rng = _Writer(lm, "After", constraint, [potential], 10), np.random.default_rng(0)
    found = branching_filter(KEY, writer.root, writer.fork, writer.follow, 100)
    starts = ends = [found.results[n] for n in rng.choice(9, 2000, p=softmax(found.log_weights))]
    for _ in range(4):
        ends = writer.move(rng, ends)
    assert np.mean([start[1] != end[1] for start, end in zip(starts, ends, strict=True)]) > 0.2
    shares = np.array([np.mean([own == text for _, own in ends]) for text in texts])
    assert shares == pytest.approx(softmax(scores), abs=0.03)
    few = steer(KEY, lm, "After", constraint, 2, rejuvenation=2)
    assert (
        not few.exact and set(few.posterior) <= set(texts) and sum(few.posterior.values()) == pytest.approx(1)
    )


def test_thinning_keeps_each_weight_on_average_and_makes_no_copies():
    rng, weights = np.random.default_rng(0), np.array([8, 0, 3, 1, 0.5, 0.4, 0.1])
    totals = np.zeros(len(weights))
    for _ in range(4000):
        with np.errstate(divide="ignore"):
            kept, logs, roomy = thin(rng, np.log(weights), 4)
        assert len(set(kept)) == 4 and not roomy
        totals[kept] += np.exp(logs) / 4000
    assert totals == pytest.approx(weights, abs=0.03)


def test_what_cannot_be_followed_is_refused(language_model):
    for make, source in ((Regex, "(a"), (Regex, r"(a)\1"), (Regex, "a(?=b)"), (Grammar, "start: missing")):
        with pytest.raises(InputError, match="cannot be"):
            make(source)
    with pytest.raises(InputError, match="within 2 tokens"):
        steer(KEY, language_model(), "Hi", Regex(" a b c"), max_tokens=2)

import csv
import itertools
from collections import Counter

import jax
import numpy as np
import pytest

from ppl.errors import InputError
from ppl.models.gstp import PAPER_GRID, infer_goal, speaker
from ppl.models.gstp.agent import cells, plan, policy
from ppl.models.gstp.baseline import ask_directly
from ppl.models.gstp.grid import parse_grid
from ppl.models.gstp.wording import DIRECTION_WORDS, count_words, split_triples

SMALL = parse_grid("1..\n.#.\nA.2")


@pytest.fixture
def table(shared):
    return lambda name: list(csv.DictReader((shared / "gstp" / name).read_text().splitlines()))


def test_the_papers_sentences_without_a_language_model(table):
    rows = table("sentences.csv")
    posteriors = [infer_goal(row["text"]).posterior for row in rows]
    goals = [int(row["goal"]) - 1 for row in rows]
    assert [p.argmax() for p in posteriors] == goals
    assert np.mean([p[goal] for p, goal in zip(posteriors, goals, strict=True)]) == pytest.approx(
        0.953, abs=1e-3
    )


def test_gpt2_noise_matches_the_reference_posteriors(table, language_model):
    lm = language_model("openai-community/gpt2")
    histories = {
        row["id"]: infer_goal(row["text"], finished=True, lm=lm).history for row in table("sentences.csv")
    }
    for row in table("reference-posteriors.csv"):
        ours = histories[row["id"]][int(row["phrases_heard"]) + int(row["finished"])]
        assert ours == pytest.approx([float(row[f"p{goal}"]) for goal in "1234"], abs=2e-5), row


def test_runs_are_the_boltzmann_walk_cut_at_its_turns():
    moves, following = policy(PAPER_GRID)
    agent, start = plan(PAPER_GRID), cells(PAPER_GRID).index(PAPER_GRID.start)
    path = [3, 3, 0, 0, 0, 3]  # to goal 3
    cell, by_moves = start, 1.0
    for move in path:
        by_moves, cell = by_moves * moves[2, cell, move], following[cell, move]
    state, by_runs = agent.starts[2], 1.0
    for direction, steps in itertools.groupby(path):
        run = direction * PAPER_GRID.longest_run + len(list(steps)) - 1
        by_runs, state = by_runs * agent.run_probabilities[state, run], agent.successors[state, run]
    assert by_runs == pytest.approx(by_moves) and by_runs > 0.01
    assert agent.run_probabilities[state, -1] == 1
    assert agent.run_probabilities.sum(-1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "sweeps"),
    [
        ("The agent went 1 slowly, moved two left.", 0),
        ("It went somewhere, then down", 3),
    ],
)
def test_the_particle_filter_agrees_with_exact_inference(text, sweeps):
    grid = PAPER_GRID.with_prior([1, 2, 3, 4])
    exact = infer_goal(text, grid, finished=bool(sweeps))
    filtered = infer_goal(text, grid, finished=bool(sweeps), particles=20_000, rejuvenation=sweeps)
    assert filtered.history == pytest.approx(exact.history, abs=0.03)


def test_the_speaker_and_the_listener_tell_one_story():
    said = [speaker.simulate(key, (SMALL,)).retval for key in jax.random.split(jax.random.key(0), 120)]
    right = Counter(
        clean
        for utterance in said
        for (_, count, way), (direction, length) in zip(
            split_triples(utterance.text)[0], utterance.runs, strict=True
        )
        for clean in (count in count_words(length), way in DIRECTION_WORDS[direction])
    )
    assert right[False] / right.total() == pytest.approx(0.2, abs=0.07)
    posteriors = np.array([infer_goal(u.text, SMALL, finished=True, reader="paper").posterior for u in said])
    hits = posteriors.argmax(-1) == [u.goal for u in said]
    assert hits.mean() == pytest.approx(posteriors.max(-1).mean(), abs=0.06) and hits.mean() > 0.8


def test_the_speaker_and_the_baseline_with_a_language_model(language_model):
    lm = language_model()
    said = speaker.simulate(jax.random.key(3), (PAPER_GRID, lm)).retval
    assert len(split_triples(said.text)[0]) == len(said.runs)
    left, down = (ask_directly(text, PAPER_GRID, lm) for text in ("Three left.", "Four down."))
    assert left.sum() == pytest.approx(1) and not np.allclose(left, down)


def test_a_far_goal_on_a_large_map_is_still_wanted():
    grid = parse_grid("." * 29 + "2\n1A" + "." * 28)
    assert infer_goal("It went 28 right, then 1 up", grid, finished=True).paths[0][1][-1] == (30, 2)
    assert infer_goal("It went 1 left", grid, finished=True).posterior[0] > 0.99


def test_limits():
    for text, message in [
        (" ", "between 1 and"),
        ("up 1 " * 500, "2,000"),
        ("up 1, left 1, " * 30, "40 moves"),
    ]:
        with pytest.raises(InputError, match=message):
            infer_goal(text)

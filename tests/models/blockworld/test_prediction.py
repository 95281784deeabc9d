import json
import runpy
from pathlib import Path

import jax
import joblib
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from ppl.errors import InputError
from ppl.models.blockworld import parse_program, predict, prediction, story
from ppl.models.blockworld.physics import Bump, count_fallen, count_fallen_in_parallel
from ppl.models.blockworld.rating import rating_distribution
from ppl.models.cli import app

KEY = jax.random.key(0)


def sample_scenes(key, program, count):
    population = prediction.fitting_scenes(key, program, count)
    return population.particles.retval[0], float(np.exp(population.log_evidence))


def test_the_prior():
    scenes, probability = sample_scenes(KEY, parse_program("#[block] > 0"), 20_000)
    present = scenes.height > 0
    assert probability == pytest.approx(1)
    assert scenes.height.sum(-1).mean() == pytest.approx(5.80, abs=0.12)
    assert np.bincount(present.sum(-1))[1:4] / 20_000 == pytest.approx([0.5005, 0.2505, 0.1255], abs=0.012)
    assert np.bincount(scenes.slot[present]) / present.sum() == pytest.approx([1 / 11] * 11, abs=0.006)
    assert all(len(set(slots[used])) == used.sum() for slots, used in zip(scenes.slot, present, strict=True))


def test_smc_agrees_with_rejection_and_reaches_very_rare_scenes(monkeypatch):
    program = parse_program("#[left red stack] = 2; #[right yellow stack] = 2")
    exact, probability = sample_scenes(KEY, program, 1000)
    monkeypatch.setattr(prediction, "_by_rejection", lambda *_: None)
    moved, estimate = sample_scenes(KEY, program, 4000)
    assert program.evaluate(moved).all() and estimate == pytest.approx(probability, rel=0.2)
    for size in ("#[red block]", "#[stack]", "#[edge block]", "#[middle block]"):
        group = parse_program(f"{size} = 0").conditions[0][0].left.group
        ours, theirs = group.count(moved), group.count(exact)
        assert ours.mean() == pytest.approx(theirs.mean(), abs=0.15 * theirs.std())
    # Six columns, or seven or eight with lone blocks beside them.
    tall, lone, counts = 0.5 * (0.0425 + 0.0319), 0.3072, [0.0161, 0.0083, 0.0044]
    expected = tall**6 * (counts[0] + 7 * counts[1] * lone + 28 * counts[2] * lone**2)
    rare, estimate = sample_scenes(KEY, parse_program("#[very_tall red stack] = 6; #[stack] = 6"), 2000)
    assert np.mean((rare.height > 0).sum(-1) == 6) == pytest.approx(tall**6 * counts[0] / expected, abs=0.06)
    assert estimate / expected == pytest.approx(1, abs=0.4)


def test_a_contradiction_is_refused():
    with pytest.raises(InputError, match="contradicts itself"):
        predict(parse_program("#[red block] = 0; #[red stack] = 1"))
    with pytest.raises(InputError, match="no scene was found"):
        predict(parse_program("#[stack] > #[block]"))


def test_uncertainty_over_programs_reaches_the_rating():
    red, yellow, absurd = map(
        parse_program, ("#[yellow block] = 0", "#[red block] = 0", "#[red yellow block] = 1")
    )
    assert predict({red: 0.6, yellow: 0.2, absurd: 0.2}, 20).ratings == pytest.approx(
        [0.75, 0, 0, 0, 0, 0, 0.25]
    )


@pytest.mark.parametrize("stimulus", ["2", "28"])
def test_outcomes_match_the_reference_engine(table, stimulus):
    meaning, reference = (
        next(r for r in table(name) if r["id"] == stimulus)
        for name in ("meanings.csv", "reference-results.csv")
    )
    result = predict(parse_program(meaning["meaning"]), runs=300)
    assert result.prior_probability == pytest.approx(float(reference["prior_probability"]), rel=0.15)
    assert result.fallen.any(-1).mean() == pytest.approx(float(reference["p_any_fall"]), abs=0.09)
    assert result.outcomes == pytest.approx(
        [float(reference[f"p_{o}"]) for o in ("more_red", "more_yellow", "tie")], abs=0.09
    )


def test_workers_give_the_results_of_one_process():
    bumps = [Bump([(1 + i % 5, False, i % 5), (3, True, 10)], bool(i % 2), 15 + i % 4) for i in range(32)]
    with joblib.parallel_config(backend="loky"):
        assert count_fallen_in_parallel(bumps) == [count_fallen(bump) for bump in bumps]


def test_ratings_match_simulated_raters():
    outcomes = np.array([0.2, 0.3, 0.5])
    red, yellow, _ = np.random.default_rng(0).multinomial(10, outcomes, 100_000).T
    answers = np.where(red + yellow, np.floor(6 * yellow / np.maximum(red + yellow, 1) + 0.5), 3).astype(int)
    assert rating_distribution(outcomes) == pytest.approx(np.bincount(answers) / 100_000, abs=0.005)
    assert rating_distribution(np.array([0, 0, 1]))[3] == 1


def test_the_command_repeats_and_draws(tmp_path):
    command = ["blocks", "Only red blocks.", "Two red towers, one yellow.", "--runs", "30", "--json"]
    output = CliRunner().invoke(app, [*command, "--out", str(tmp_path)]).stdout
    first, second = map(json.loads, output.splitlines())
    assert first["ratings"] == [1, 0, 0, 0, 0, 0, 0] and first["mean"] == 1
    assert second["program"] == "#[red stack] = 2; #[yellow stack] = 1" and 1 < second["mean"] < 4.5
    assert CliRunner().invoke(app, command).stdout == output
    assert (
        Image.open(tmp_path / "bump-2.gif").n_frames > 10
        and Image.open(tmp_path / "blocks-2.png").width > 500
    )


def test_the_example_simulates_only_scenes_that_fit(capsys, monkeypatch):
    simulated, simulate = [], story.physics.function
    monkeypatch.setattr(
        story.physics,
        "function",
        lambda scenes, *knocks: simulated.append(scenes) or simulate(scenes, *knocks),
    )
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "falling_blocks.py"))
    assert simulated and all(example["program"].evaluate(scenes).all() for scenes in simulated)
    assert example["red"] > example["yellow"] and "mean rating" in capsys.readouterr().out

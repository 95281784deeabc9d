import numpy as np
import pytest
import scipy.stats

from ppl.models.vgdl import bundled_games, load_game
from ppl.models.vgdl.agent.match import Attempt, Record
from ppl.models.vgdl.experiments.statistics import difference, lives_to_levels
from ppl.models.vgdl.experiments.teachers import irrelevant_advice, right_advice, wrong_advice
from ppl.models.vgdl.language.claims import claims_of, colors_of
from ppl.models.vgdl.language.listening.listener import built_in_listener


def test_the_difference_is_the_least_squares_coefficient():
    rng = np.random.default_rng(0)
    cells = [
        (rng.normal(game + 1, size=a), rng.normal(game, size=b))
        for game, (a, b) in enumerate([(2, 9), (5, 3)])
    ]
    rows = [
        [side == 0, game == 0, game == 1, value]
        for game, cell in enumerate(cells)
        for side, values in enumerate(cell)
        for value in values
    ]
    table = np.array(rows, float)
    assert difference(cells).value == pytest.approx(np.linalg.lstsq(table[:, :3], table[:, 3])[0][0])


def test_intervals_have_the_right_width_even_for_small_cells():
    rng = np.random.default_rng(0)
    studies = [
        difference([(rng.normal(g + 1, size=3), rng.normal(g, size=3)) for g in range(10)]) for _ in range(60)
    ]
    width = np.mean([study.high - study.low for study in studies])
    assert width == pytest.approx(2 * 1.96 * np.sqrt(2 / 30), rel=0.08)


def test_one_run_gives_no_interval():
    assert difference([([3], [1, 2])]) == (1.5, None, None)


def test_runs_that_do_not_vary_give_no_interval():
    assert difference([([0.1] * 3, [0.7] * 3), ([0, 0], [0, 0])])[1:] == (None, None)


def test_two_seeds_give_welchs_interval():
    ours, theirs = [1.0, 2.0], [4.0, 7.0]
    expected = scipy.stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert difference([(ours, theirs)])[1:] == pytest.approx(tuple(expected))


def test_lives_to_each_level():
    attempts = [(0, "lost"), (0, "won"), (1, "won"), (2, "cut off"), (2, "won"), (3, "lost")]
    record = Record("game", 4, 3, tuple(Attempt(*attempt, 1, 0) for attempt in attempts), 0, 0)
    assert lives_to_levels(record) == [2, 2, 3, np.inf]


@pytest.mark.parametrize("name", bundled_games())
def test_the_wrong_teacher_is_wrong_about_what_matters(name):
    game = load_game(name)

    def lies(message):
        heard = built_in_listener().read(message, colors_of(game)).claims
        return [
            claim
            for claim in heard
            if claim.predicate in ("kills", "win", "protect") and claim not in claims_of(game)
        ]

    assert len(lies(wrong_advice(game, 0))) > len(lies(right_advice(game, 0)))
    assert all(irrelevant_advice(game, seed) != right_advice(game, seed) for seed in range(6))

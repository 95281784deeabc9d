"""The commands' bookkeeping, with a stand-in for the player."""

import csv
import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from ppl.errors import InputError
from ppl.models.folders import locked
from ppl.models.vgdl import Prior, save_game
from ppl.models.vgdl.experiments import report, store, sweep
from ppl.models.vgdl.experiments.provenance import code_digest
from ppl.models.vgdl.experiments.trial import Trust
from ppl.models.vgdl.experiments.workers import Failure


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(report, "plots", lambda results, experiment: ())


@pytest.fixture
def experiment(ppl, inline, release, tmp_path, no_plots):
    def run(name, *flags, out="out", status=0):
        return ppl("experiment", name, "--release", release, "--out", tmp_path / out, *flags, status=status)

    return run


def counts(result):
    return result["runs"], result["reused"], result["failed"]


def test_advice_goes_seed_by_seed_with_one_message_a_run(experiment, inline, tmp_path):
    result = experiment("advice", "--seeds", 3)
    assert counts(result) == (24, 0, 0) and len(list((tmp_path / "out" / "runs").iterdir())) == 24
    assert [trial.seed for trial in inline.played] == [0] * 8 + [1] * 8 + [2] * 8
    last = [trial.messages for trial in inline.played[-4:]]
    assert last == [(), ("human den 10",), ("machine den 10",), ("from den 2",)]
    human = next(effect for effect in result["effects"] if effect["condition"] == "human")
    assert human["lives_lost"] == {"value": -2, "low": None, "high": None}
    assert human["nauc"]["value"] == pytest.approx(2 / 15)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["conditions"]["alone"]["lives_lost"] == 2 and summary["deaths_when_warned"]["value"] == -2


def test_a_stopped_sweep_resumes_and_repeats_nothing(experiment, inline):
    play = inline.play

    def stop_at_the_sixth(trial):
        if len(inline.played) == 5:
            raise KeyboardInterrupt
        return play(trial)

    inline.play = stop_at_the_sixth
    assert counts(experiment("advice", "--seeds", 1, status=130)) == (5, 0, 0)
    inline.play = play
    assert counts(experiment("advice", "--seeds", 2)) == (16, 5, 0)
    assert len({json.dumps(trial.configuration()) for trial in inline.played}) == len(inline.played) == 16
    assert counts(experiment("advice", "--report-only")) == (16, 16, 0)


def test_identical_runs_are_copied_from_another_experiment(experiment, inline, tmp_path):
    experiment("advice", "--seeds", 1, out="first")
    inline.played.clear()
    assert counts(experiment("ablation", "--seeds", 1, "--reuse", tmp_path / "first")) == (6, 4, 0)
    assert [(trial.language_likelihood, trial.language_proposals) for trial in inline.played] == [
        (True, False)
    ] * 2
    assert counts(experiment("ablation", "--seeds", 1)) == (6, 6, 0)
    other = experiment("experience", "--seeds", 1, "--lives", 3, "--reuse", tmp_path / "first", out="short")
    assert counts(other) == (2, 0, 0)


def test_a_failure_stops_only_the_runs_that_need_it(experiment, inline, tmp_path):
    play = inline.play
    inline.play = lambda trial: (
        Failure("no luck") if trial.game.name == "den" and not trial.messages else play(trial)
    )
    assert counts(experiment("advice", "--seeds", 1, status=1)) == (8, 0, 2)
    assert "den, alone, seed 0: no luck" in (tmp_path / "out" / "report.html").read_text()
    inline.play = play
    assert counts(experiment("advice", "--seeds", 1)) == (8, 6, 0)


def test_a_folder_of_another_configuration_is_refused(experiment, release, tmp_path):
    experiment("advice", "--seeds", 1)
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    for arguments, cause in [
        (("trust",), 'experiment was "advice"'),
        (("advice", "--lives", 3), "lives was 15, and is now 3"),
        (("advice", "--preset", "paper"), "preset"),
        (("advice", "--game", "den"), "big_den is no longer among the games"),
    ]:
        with pytest.raises(InputError, match=cause):
            experiment(*arguments)
    (release / "games" / "den_v0" / "den_lvl0.txt").write_text("wwww\nwagw\nwwww\n")
    with pytest.raises(InputError, match="den: rules and levels"):
        experiment("advice")
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 2', '"version": 3', "version 3"),
        ('"lives": 15', '"lives": 1500000000', "damaged"),
        ('"lives": 15', '"lives": "x"', "damaged"),
        ("}", "", "not JSON"),
    ],
)
def test_a_bad_run_file_is_named(experiment, tmp_path, old, new, cause):
    experiment("experience", "--seeds", 1)
    path = tmp_path / "out" / "runs" / "den_alone_0.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"den_alone_0.json.*{cause}"):
        experiment("experience", "--seeds", 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("advise",), "did you mean 'advice'"),
        (("advice", "--condition", "dqn"), "no condition 'dqn'"),
        (("advice", "--condition", "from-play"), "it needs --play"),
        (("advice", "--baseline", "lm"), "add --lm"),
        (("advice", "--game", "den", "--game", "den_v0"), "two of the games"),
        (("advice", "--reuse", "nowhere"), "not an experiment's folder"),
        (("advice", "--lives", 0), "lives must be"),
    ],
)
def test_bad_requests_write_nothing(experiment, tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        experiment(*arguments)
    assert not (tmp_path / "out").exists()


def test_someone_elses_results_are_left_alone(experiment, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="not from an experiment"):
        experiment("advice")


def test_each_generation_reads_its_predecessors(ppl, inline, tmp_path):
    flags = "--generations", 4, "--predecessors", 2, "--out", tmp_path
    lines = ppl("chain", "orchard", *flags)
    said = [line["advice"] for line in lines]
    assert [trial.messages for trial in inline.played] == [(), (*said[:1],), (*said[:2],), (*said[1:3],)]
    assert len(set(said)) == 4 and {trial.limits.lives for trial in inline.played} == {2}
    assert [line["levels_won"] for line in lines] == [0, 2, 2, 2]
    assert (tmp_path / "figures" / "generations.png").exists()
    assert ppl("chain", "orchard", *flags) == lines and len(inline.played) == 4


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_text_stays_text_in_a_self_contained_report(ppl, inline, release, tmp_path):
    message = '=SUM(1;2) <script>alert(1)</script> {{ 7 * 7 }} "é",\nnext'
    shown = f"{message}\\x1b[2J"
    (release / "data_input" / "descriptions" / "human_no_feedback" / "den_0.txt").write_text(
        f"{message}\x1b[2J"
    )
    ppl("experiment", "advice", "--release", release, "--seeds", 2, "--out", tmp_path / "out")
    page = Page(tmp_path / "out" / "report.html")
    assert shown in page.text and not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 3 and all(source.startswith("data:image/png") for source in sources)
    with open(tmp_path / "out" / "results.csv", newline="") as file:
        rows = {(row["game"], row["condition"], row["seed"]): row for row in csv.DictReader(file)}
    assert len(rows) == 16 and rows["den", "human", "0"]["heard"] == f"'{shown}"
    assert len((tmp_path / "out" / "curves.csv").read_text().splitlines()) == 1 + 16 * 15


def test_transfer_never_learns_from_the_family_that_it_plays(ppl, inline, den, tmp_path, no_plots):
    for name in ("den", "variant_den_2", "cave"):
        save_game(replace(den, name=name), tmp_path / "games" / name)
    ppl("experiment", "transfer", "--games", tmp_path / "games", "--seeds", 1, "--out", tmp_path / "out")
    taught = {t.game.name: sorted(game.name for game in t.sources) for t in inline.played if t.sources}
    assert taught == {"den": ["cave"], "variant_den_2": ["cave"], "cave": ["den", "variant_den_2"]}
    assert len(inline.played) == 6


def test_a_prior_is_learned_from_games_and_runs_and_then_used(ppl, den, tmp_path):
    save_game(den, tmp_path / "den")
    ppl("learn", tmp_path / "den", "--out", tmp_path / "run")
    file = tmp_path / "prior.json"
    assert ppl("prior", tmp_path / "den", tmp_path / "run", "--out", file)[0]["games"] == 2
    assert Prior.load(file) != Prior()
    assert ppl("learn", tmp_path / "den", "--prior", file)[0]["levels_won"] == 2


def test_a_sweep_in_which_every_run_failed_can_be_corrected(experiment, inline):
    with pytest.raises(InputError, match="'typo' cannot be loaded"):
        experiment("experience", "--seeds", 1, "--lm", "typo")
    play, inline.play = inline.play, lambda trial: Failure("out of memory")
    assert counts(experiment("experience", "--seeds", 1, "--particles", 500, status=1)) == (2, 0, 2)
    inline.play = play
    assert counts(experiment("experience", "--seeds", 1)) == (2, 0, 0)


def test_runs_of_two_versions_are_never_pooled(experiment, inline, tmp_path, monkeypatch):
    experiment("advice", "--seeds", 1)
    play, newer = inline.play, {"code": "newer"}
    for module in (store, sweep):
        monkeypatch.setattr(module, "made_by", lambda: newer)
    with pytest.raises(InputError, match="cannot be pooled"):
        experiment("advice", "--seeds", 2)
    assert counts(experiment("advice", "--report-only")) == (8, 8, 0)
    flags = "experience", "--seeds", 2, "--reuse", tmp_path / "out"
    assert counts(experiment(*flags, out="new", status=1)) == (
        4,
        0,
        4,
    )  # the workers are still of the old one
    inline.play = lambda trial: replace(play(trial), made_by=newer)
    assert counts(experiment(*flags, out="new")) == (4, 0, 0)
    shutil.copy(tmp_path / "new" / "runs" / "den_alone_1.json", tmp_path / "out" / "runs")
    with pytest.raises(InputError, match=r"den_alone_1.json by .*newer"):
        experiment("advice", "--report-only")


def test_the_version_follows_the_agent_and_not_the_report(tmp_path):
    paths = [
        tmp_path / "vgdl" / name for name in ("agent/a.py", "language/listener.npz", "experiments/plots.py")
    ]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(path.name)
    digests = [code_digest(paths)]
    for path in paths:
        path.write_text("changed")
        digests.append(code_digest(paths))
    assert digests[0] != digests[1] != digests[2] == digests[3]


@pytest.mark.parametrize("kept", [0, 60, None])
def test_a_cut_or_lost_manifest_is_rebuilt_from_the_runs(experiment, tmp_path, kept):
    experiment("advice", "--seeds", 1)
    whole = (path := tmp_path / "out" / "experiment.json").read_text()
    path.unlink() if kept is None else path.write_text(whole[:kept])
    assert counts(experiment("advice", "--report-only")) == (8, 8, 0)
    for arguments, cause in [(("trust",), "which trust lacks"), (("advice", "--lives", 3), "lives was 15")]:
        with pytest.raises(InputError, match=cause):
            experiment(*arguments)
    assert counts(experiment("advice", "--seeds", 2)) == (16, 8, 0) and path.read_text() == whole


def test_two_sweeps_cannot_share_a_folder(experiment, tmp_path):
    with locked(tmp_path / "out"), pytest.raises(InputError, match="another command"):
        experiment("advice")


def test_conditions_are_compared_on_the_same_games_and_only_tested_teachers_are_rated(
    experiment, inline, release, tmp_path
):
    for path in release.glob("data_input/descriptions/human_no_feedback/big_den_*"):
        path.unlink()
    play, ratings = inline.play, [Trust(0.3, ("a", "b"), ("a",), ()), Trust(None, (), (), ())]

    def uneven(trial):
        outcome = replace(play(trial), trust=(ratings[trial.seed],) * len(trial.messages))
        return outcome if trial.game.name == "den" else replace(outcome, attempts=outcome.attempts[-2:])

    inline.play = uneven
    experiment("advice", "--seeds", 2)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    both, one = summary["comparisons"]
    assert (both["games"], one["games"]) == (["big_den", "den"], ["den"]) and "human" not in both[
        "conditions"
    ]
    assert [table["conditions"]["alone"]["lives_lost"] for table in (both, one)] == [1, 2]
    assert "cover different games" in Page(tmp_path / "out" / "report.html").text
    human = summary["teachers"][0]
    assert [human[key] for key in ("runs", "rated", "reliability", "untested")] == [2, 1, 0.3, 0.5]

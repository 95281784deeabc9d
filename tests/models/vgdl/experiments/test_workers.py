"""Real processes, with random keys for a player."""

import multiprocessing
import os
import signal
import threading

import dask
import pytest
from distributed import LocalCluster

from ppl.errors import InputError
from ppl.models.vgdl import run_experiment, save_game
from ppl.models.vgdl.agent.match import Limits
from ppl.models.vgdl.experiments import report, store
from ppl.models.vgdl.experiments.designs import Job, Slot
from ppl.models.vgdl.experiments.study import conduct
from ppl.models.vgdl.experiments.trial import Outcome, Trial
from ppl.models.vgdl.experiments.workers import DaskWorkers, Failure, LocalWorkers


def contents(folder):
    return [(slot, configuration, o.attempts, o.deaths) for slot, configuration, o in store.load_runs(folder)]


def test_a_cluster_that_loses_a_worker_gives_the_local_results(ppl, release, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "plots", lambda results, experiment: ())
    command = "experiment", "experience", "--release", release, "--condition", "random", "--seeds", 15
    ppl(*command, "--workers", 1, "--out", tmp_path / "local")
    save_run, killed = store.save_run, []
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:

        def save_then_kill(folder, run):
            save_run(folder, run)
            if not killed:
                killed.append(cluster.workers[0].pid)
                os.kill(killed[0], signal.SIGKILL)

        monkeypatch.setattr(store, "save_run", save_then_kill)
        result = ppl(*command, "--scheduler", cluster.scheduler_address, "--out", tmp_path / "cluster")
        assert cluster.workers[0].pid not in (None, *killed)
    assert (result["runs"], result["failed"]) == (30, 0)
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")
    assert len({attempts for _, _, attempts, _ in contents(tmp_path / "local")}) > 10


def test_a_users_own_planner_reaches_the_workers(den, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "plots", lambda results, experiment: ())
    save_game(den, tmp_path / "den")
    settings = {"seeds": 1, "conditions": ["alone"], "lives": 2, "workers": 1}
    run_experiment("experience", tmp_path / "out", [tmp_path / "den"], **settings, planner=lambda _: "DOWN")
    ((_, _, attempts, deaths),) = contents(tmp_path / "out")
    assert [attempt.level for attempt in attempts] == [0, 0] and deaths["RED"] == 2


def test_a_dead_process_or_an_error_fails_one_run_only(den):
    workers, others = LocalWorkers(1), set(multiprocessing.active_children())
    try:
        workers.submit(0, Trial(den, Limits(), 0, "nobody"))
        assert workers.collect() == (0, Failure("unknown baseline 'nobody'; expected random, dqn or lm"))
        (process,) = set(multiprocessing.active_children()) - others
        process.kill()
        for number in (2, 1):
            workers.submit(number, Trial(den, Limits(), number, "random"))
        assert workers.collect() == (1, Failure("its process died, with status -9"))
        number, outcome = workers.collect()
        assert number == 2 and isinstance(outcome, Outcome)
    finally:
        workers.close()
    assert set(multiprocessing.active_children()) == others


def test_a_bad_address_is_bad_input():
    with pytest.raises(InputError, match="no Dask scheduler"):
        DaskWorkers("pigeon://127.0.0.1:1")


@pytest.mark.parametrize("when", ["while waiting", "before submitting"])
def test_a_lost_scheduler_stops_the_sweep_with_a_message(den, tmp_path, capsys, when):
    jobs = [Job(Slot("den", "random", seed), Trial(den, Limits(), seed, "random")) for seed in range(2)]
    patience = dask.config.set({"distributed.comm.timeouts.connect": "2s"})  # for trying to reconnect
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with patience, LocalCluster(n_workers=0, **options) as cluster:
        workers = DaskWorkers(cluster.scheduler_address)
        stopper = threading.Timer(0.5, cluster.sync, [cluster.scheduler.close])
        stopper.start()
        if when == "before submitting":
            stopper.join()
        tally = conduct(jobs, tmp_path, workers)
        stopper.join()
    assert tally.lost_workers and not tally.failures
    assert "scheduler" in capsys.readouterr().err

"""The three kernel tasks in Hearsay, plain JAX, BlackJAX, NumPyro, `particles` and GenJAX.

    pip install blackjax
    python -m venv build/peers && build/peers/bin/pip install genjax==0.10.3 particles==0.4
    python benchmarks/against_peers.py --older-python build/peers/bin/python

GenJAX and `particles` need older versions of JAX and NumPy, so a worker in that environment runs them, and
plain JAX as well. All implementations take turns, seed by seed.
"""

import argparse
import dataclasses
import functools
import json
import subprocess
from pathlib import Path

import jax
from peers import with_blackjax, with_numpyro

from ppl.inference import benchmark

TASKS = {
    "filter": benchmark.filter_task,
    "tempering": benchmark.tempering_task,
    "single-site": benchmark.single_site_task,
}


def ask(worker, implementation, task, key, particles, steps):
    print(
        json.dumps([implementation, task, int(jax.random.key_data(key)[1]), particles, steps]),
        file=worker.stdin,
    )
    answer, worker.cpu_seconds[implementation, task] = json.loads(worker.stdout.readline())
    return answer


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--older-python", help="the Python of an environment with GenJAX and particles")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    older = {}
    if options.older_python:
        command = [options.older_python, "-m", "peers.worker"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        worker = subprocess.Popen(
            [Path(command[0]).absolute(), *command[1:]], cwd=Path(__file__).parent, **pipes
        )
        worker.cpu_seconds, older = {}, json.loads(worker.stdout.readline())
    rows = []
    for name, make in TASKS.items():
        task = make()
        peers = {"blackjax": with_blackjax.TASKS.get(name), "numpyro": with_numpyro.TASKS.get(name)}
        peers |= {peer: functools.partial(ask, worker, peer, name) for peer in older if name in older[peer]}
        baselines = {**task.baselines, **{peer: run for peer, run in peers.items() if run}}
        for row in benchmark.compare(
            dataclasses.replace(task, baselines=baselines), seeds=options.seeds
        ).rows:
            remote = row.implementation in older
            rows.append(
                row._replace(cpu_seconds=worker.cpu_seconds[row.implementation, name]) if remote else row
            )
    print(benchmark.Results(rows))
    if older:
        worker.communicate()


if __name__ == "__main__":
    main()

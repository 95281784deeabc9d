"""Answers one JSON request a line, in the environment of GenJAX and `particles`."""

import functools
import json
import sys
import time
import types
from pathlib import Path

import jax
import numpy as np

# Hearsay cannot be imported with this JAX. Its task data and baselines can, past the package's own imports.
for name in ("ppl", "ppl.inference", "ppl.inference.benchmark"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [str(Path(__file__).resolve().parents[2] / "inference" / "benchmark")]

from peers import with_genjax, with_particles  # noqa: E402
from ppl.inference.benchmark import plain_jax, problems  # noqa: E402

IMPLEMENTATIONS = {
    f"jax {jax.__version__}": {
        "filter": functools.partial(plain_jax.bootstrap_filter, problems.linear_gaussian_series(100)),
        "tempering": plain_jax.tempering,
        "single-site": functools.partial(plain_jax.single_site, problems.hidden_markov_series(200)),
    },
    "genjax": with_genjax.TASKS,
    "particles": with_particles.TASKS,
}

print(json.dumps({name: list(tasks) for name, tasks in IMPLEMENTATIONS.items()}), flush=True)
for line in sys.stdin:
    implementation, task, seed, *size = json.loads(line)
    start = time.process_time()
    answer = np.asarray(IMPLEMENTATIONS[implementation][task](jax.random.key(seed), *size))
    print(json.dumps([answer.tolist(), time.process_time() - start]), flush=True)

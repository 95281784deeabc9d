import functools
import gzip
import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx
from typer.testing import CliRunner

from ppl import gen, sample
from ppl.errors import InputError
from ppl.inference import accept, benchmark, kernel, mh
from ppl.inference.benchmark import problems
from ppl.jax_internals import as_one_kernel
from ppl.models.cli import app


def test_forward_backward_matches_summing_over_paths():
    series, paths = np.array([2, 0, 0, 3]), np.array(list(itertools.product(range(4), repeat=4)))
    before = np.c_[np.zeros(len(paths), int), paths[:, :-1]]
    odds = (problems.TRANSITION[before, paths] * problems.EMISSION[paths, series]).prod(1)
    assert problems.forward_backward(series) == approx(np.average(np.eye(4)[paths], 0, odds))


@pytest.mark.parametrize(
    ("make", "particles", "steps", "bound"),
    [
        (functools.partial(benchmark.filter_task, 10), 5000, 1, 0.15),
        (benchmark.tempering_task, 5000, 8, 0.1),
        (functools.partial(benchmark.single_site_task, 10), 1, 20_000, 0.015),
        (benchmark.trans_dimensional_task, 50, 1000, 0.025),
    ],
)
def test_both_implementations_of_a_task_reach_its_answer(make, particles, steps, bound):
    rows = benchmark.compare(make(), particles=[particles], steps=[steps], seeds=2).rows
    assert [row.implementation for row in rows] == ["hearsay", "jax"]
    assert all(0 < row.error < bound for row in rows), rows


def test_a_biased_kernel_shows_in_the_table_the_json_and_the_plot():
    model = gen(lambda: sample("y", dist.Bernoulli(0.1 + 0.8 * sample("x", dist.Bernoulli(0.5)))))

    def credulous(key, trace):
        return accept(key, trace, model.regenerate(key, trace, "x")[0], 0.0)

    task = benchmark.Task.from_model(
        "toy", model, (), {"y": 1}, lambda trace: trace["x"], kernel(mh, model, "x")
    )
    results = benchmark.compare(task, {"credulous": credulous}, seeds=3)
    errors = {row["implementation"]: row["error"] for row in map(json.loads, results.to_json().splitlines())}
    assert errors == approx({"hearsay": 0, "credulous": 0.4}, abs=0.03)
    assert "credulous" in repr(results)
    assert results.plot().axes[0].lines[1].get_ydata()[0] == errors["credulous"]


def test_the_command_prints_json_and_refuses_an_unknown_task(tmp_path):
    options = ["--task", "filter", "--particles", "500", "--seeds", "1", "--plot", str(tmp_path / "p.png")]
    rows = map(
        json.loads, CliRunner().invoke(app, ["bench", "kernels", "--json", *options]).stdout.splitlines()
    )
    assert [(row["task"], row["implementation"], row["seconds"] > 0, row["error"] < 5) for row in rows] == [
        ("filter", name, True, True) for name in ("hearsay", "jax")
    ]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert isinstance(CliRunner().invoke(app, ["bench", "kernels", "--task", "filtre"]).exception, InputError)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the hint is for the CPU")
def test_xla_heeds_the_hint_to_run_a_loop_as_one_kernel(tmp_path):
    def loop(start):
        return jax.lax.fori_loop(0, 200, lambda i, x: jnp.tanh(x[::-1] + i), start)

    def operations_run(name, function):
        start = np.ones(400, np.float32)
        function(start).block_until_ready()
        with jax.profiler.trace(tmp_path / name, create_perfetto_trace=True):
            function(start).block_until_ready()
        (path,) = (tmp_path / name).rglob("perfetto_trace.json.gz")
        return sum("hlo_op" in event.get("args", ()) for event in json.load(gzip.open(path))["traceEvents"])

    if operations_run("plain", jax.jit(loop)) < 200:
        pytest.skip("this XLA lists no operations within a loop, with or without the hint")
    assert operations_run("hinted", jax.jit(lambda x: as_one_kernel(lambda: loop(x)))) < 20


@pytest.mark.parametrize(("operation", "marked"), [(jnp.tanh, True), (jnp.sort, False)])
def test_fusing_changes_no_result_and_skips_what_xla_cannot_fuse(operation, marked):
    def loop(start):
        return jax.lax.fori_loop(0, 5, lambda i, x: operation(x[::-1] + i), start)

    starts, program = (
        np.random.default_rng(0).random((3, 400), np.float32),
        jax.jit(jax.vmap(lambda x: as_one_kernel(lambda: loop(x)))),
    )
    assert program(starts) == approx(np.asarray(jax.vmap(loop)(starts)))
    assert ("xla_cpu_small_call" in program.lower(starts).as_text()) == (
        marked and jax.default_backend() == "cpu"
    )

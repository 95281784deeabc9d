"""The snippets of the manual, and the examples, do what they say."""

import re
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

import ppl
import ppl.inference
from ppl.inference import check

ROOT = Path(__file__).parents[2]
PAGES = ["tutorial", "modelling", "inference", "checking", "from-gen-and-numpyro", "kernel-benchmark"]


def read(page):
    return (ROOT / "docs" / f"{page}.md").read_text()


@pytest.mark.parametrize("page", PAGES)
def test_snippets_run(page, tmp_path, monkeypatch):
    snippets = re.findall(r"^```python\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)
    assert any("assert " in snippet for snippet in snippets)
    monkeypatch.chdir(tmp_path)
    Path("snippets.py").write_text("\n".join(snippets))
    runpy.run_path("snippets.py")


@pytest.mark.parametrize("package", [ppl, ppl.inference])
def test_every_public_name_exists_and_is_in_the_manual(package):
    words = set(re.findall(r"\w+", "".join(map(read, PAGES))))
    assert [name for name in package.__all__ if not (getattr(package, name) and name in words)] == []


def run_example(name, capsys):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__"), capsys.readouterr().out


def test_the_mixture_finds_three_clusters_with_a_valid_move(capsys):
    example, output = run_example("mixture", capsys)
    assert np.argmax([float(line.split()[-1]) for line in output.splitlines()]) == 2
    report = check(jax.random.key(1), example["mixture"], (2,), ["points"], example["jump"], identities=False)
    assert report, report


def test_the_tracker_beats_its_sensor(capsys):
    sensor, filtered = map(float, re.findall(r"[\d.]+", run_example("tracker", capsys)[1]))
    assert filtered < sensor / 3


def test_program_induction_finds_the_formula(capsys):
    best = run_example("program_induction", capsys)[1].splitlines()[0]
    assert best.endswith(("((x * x) + 2)", "(2 + (x * x))"))


def test_the_pragmatic_listener_has_the_closed_form_and_its_slope(capsys):
    # At rationality r, the blue square has odds of (1 + 2**r) / 2 against the blue circle.
    printed = map(float, re.findall(r"\d\.\d+", run_example("pragmatics", capsys)[1]))
    assert list(printed) == pytest.approx([0.6, 0.4, 0, 4 * np.log(2) / 25], abs=1e-3)

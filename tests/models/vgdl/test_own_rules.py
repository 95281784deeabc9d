"""A user's own records, and the shape of the package that makes them enough."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ppl.errors import InputError
from ppl.models import vgdl
from ppl.models.vgdl.rules import Effect, add
from ppl.models.vgdl.rules.__main__ import tables

ROOT = Path(__file__).parents[3]
LAYERS = ["native", "rules", "syntax", "engine", "perception", "theory", "language", "agent", "baselines"]
LAYERS += [
    "generation",
    "experiments",
    "people",
    "views",
    "batched",
    "environment",
    "web",
    "commands",
    "__init__",
]


def test_a_class_and_an_effect_from_one_file_are_played_learned_and_described():
    """In a process of its own, since the catalogue keeps them."""
    text = subprocess.check_output([sys.executable, ROOT / "examples" / "own_rules.py"], text=True)
    assert "Won 2 of 2 levels" in text
    believed = {sentence: int(share) for share, sentence in re.findall(r"(\d+)%  (.*)", text)}
    assert believed["Gold goes round in circles, 1 cell every 3 frames."] > 30  # the prior gives 9
    assert believed["Some rule is a killBoth."] > 30
    apart = min(believed.get(text, 0) for text in ("White destroys red.", "Red destroys white."))
    together = max(
        believed.get(f"{pair} destroy each other.", 0) for pair in ("White and red", "Red and white")
    )
    assert apart > 90 or together > 30
    assert re.search(r"[Pp]ush[^.]*white[^.]*red", text.splitlines()[-1])


@pytest.mark.parametrize("name", ["KILLSPRITE", "kill both"])
def test_a_name_that_a_file_could_not_tell_apart_is_refused(name):
    with pytest.raises(InputError, match=name):
        add(Effect(name, says=""))


def test_the_manuals_tables_are_the_catalogues():
    manual = (ROOT / "docs" / "games.md").read_text()
    assert [table.partition("\n")[0] for table in tables() if table not in manual] == []


def test_no_import_runs_back():
    package, imports = Path(vgdl.__file__).parent, {}
    for path in package.rglob("*.py"):
        here = path.relative_to(package).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                there = (*here[: -node.level], *node.module.split("."))
                assert LAYERS.index(there[0]) <= LAYERS.index(here[0]), f"{path} imports {'.'.join(there)}"
                imports.setdefault(here, set()).add(there)
    graphlib.TopologicalSorter(imports).prepare()

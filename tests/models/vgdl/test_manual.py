"""The games, snippets and files that the manual shows are real."""

import gzip
import importlib
import re
import runpy
from pathlib import Path

import pytest

from ppl.models.vgdl import load_episode, parse_game, replay

ROOT = Path(__file__).parents[3]


def block(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)[1]


def test_the_pond_can_be_won():
    game = parse_game(block("docs/games.md", "vgdl"), [block("docs/games.md", "level")])
    frames = replay(game, 0, ["down"] * 2 + ["right"] * 4)
    assert frames[-1]["won"] and frames[-1]["score"] == 2


@pytest.mark.parametrize("page", ["README.md", "docs/games.md"])
def test_the_snippet_runs(page, tmp_path):
    snippet = block(page, "python")
    assert "assert " in snippet
    (tmp_path / "snippet.py").write_text(snippet)
    runpy.run_path(str(tmp_path / "snippet.py"))


def test_the_episode_loads(tmp_path):
    path = tmp_path / "episode.jsonl.gz"
    path.write_bytes(gzip.compress(block("docs/formats.md", "json").encode()))
    episode = load_episode(path)
    assert (episode.game, len(episode.frames)) == ("pond", 2)


@pytest.mark.parametrize("name", ["lm", "models.vgdl", "models.gstp", "models.blockworld"])
def test_every_public_name_exists_and_is_in_the_manual(name):
    package = importlib.import_module(f"ppl.{name}")
    words = set(re.findall(r"\w+", "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))))
    assert [name for name in package.__all__ if not (getattr(package, name) and name in words)] == []


def test_every_link_leads_to_a_file_and_every_page_is_listed():
    pages = sorted((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [page.name for page in pages if f"docs/{page.name}" not in (ROOT / "README.md").read_text()] == []

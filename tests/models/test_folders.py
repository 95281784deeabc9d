import os
import subprocess
import sys

import pytest

from ppl.errors import InputError
from ppl.models.folders import results_in

NAMES = "result.txt", "parts/part-*.txt"
OLD = {
    "result.txt": "old",
    "parts/part-1.txt": "old",
    "parts/part-2.txt": "old",
    "parts/part-mine.txt": "mine",
}
NEW = {"result.txt": "new", "parts/part-1.txt": "new"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*.txt"))
    return {name: (folder / name).read_text() for name in names if not name.startswith(".")}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, OLD)
    return tmp_path


def test_old_results_are_replaced_only_when_asked_and_only_at_the_end(folder):
    with pytest.raises(InputError, match="add --overwrite"), results_in(folder, NAMES, False):
        pass
    with pytest.raises(KeyboardInterrupt), results_in(folder, NAMES, True) as draft:
        write(draft, NEW)
        raise KeyboardInterrupt
    assert contents(folder) == OLD and not draft.exists()
    with results_in(folder, NAMES, True) as draft:
        write(draft, NEW)
        assert contents(folder) == OLD
    assert contents(folder) == NEW | {"parts/part-mine.txt": "mine"}


def test_a_second_command_is_refused_until_the_first_is_killed(folder):
    script = (
        "import sys, pathlib; from ppl.models.folders import results_in\n"
        "with results_in(pathlib.Path(sys.argv[1]), ['result.txt'], True) as draft:\n"
        "    (draft / 'result.txt').write_text('half'); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, folder], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="another command"), results_in(folder, NAMES, True):
            pass
        first.kill()
    assert contents(folder) == OLD
    with results_in(folder, ["other.txt"], False) as draft:
        assert not list(draft.iterdir())


def test_a_replacement_that_was_cut_short_is_completed(folder, monkeypatch):
    def replace_once(*paths, replace=os.replace):
        replace(*paths)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace_once)
        with results_in(folder, NAMES, True) as draft:
            write(draft, NEW)
    with pytest.raises(InputError, match="exists already"), results_in(folder, NAMES, False):
        pass
    assert contents(folder) == NEW | {"parts/part-mine.txt": "mine"}

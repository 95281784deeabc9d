import csv

import pytest

from ppl.models.blockworld.scene import varied_scenes


@pytest.fixture(scope="session")
def scenes():
    return varied_scenes(100_000)


@pytest.fixture(scope="session")
def table(shared):
    """Call with the name of a reference file for its rows."""
    return lambda name: list(csv.DictReader((shared / "pilot" / name).read_text().splitlines()))

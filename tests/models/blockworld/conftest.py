import csv

import numpy as np
import pytest

from ppl.models.blockworld.scene import Scene


@pytest.fixture(scope="session")
def scenes():
    """Random scenes that are far more varied than the prior's, so that rare descriptions have matches."""
    rng, count = np.random.default_rng(0), 100_000
    height = rng.integers(1, rng.integers(3, 10, (count, 1)), (count, 8))
    present = np.arange(8) < rng.integers(1, 9, (count, 1))
    fields = (
        height * present,
        rng.random((count, 8)) < rng.random((count, 1)),
        rng.random((count, 11)).argsort()[:, :8],
    )
    return Scene(*map(np.asfortranarray, fields))


@pytest.fixture(scope="session")
def table(shared):
    """Call with the name of a reference file for its rows."""
    return lambda name: list(csv.DictReader((shared / "pilot" / name).read_text().splitlines()))

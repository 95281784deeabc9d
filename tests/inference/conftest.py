import pytest


@pytest.fixture(scope="module", autouse=True)
def always_quick_compiles(quick_compiles):
    pass

import pytest

from tests.support.searching import Searching


@pytest.fixture
def lab(provider):
    return Searching(provider)

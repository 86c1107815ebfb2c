import pytest

from tests.support.lab import Lab


@pytest.fixture
def lab(provider):
    return Lab(provider)

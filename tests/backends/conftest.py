import pytest

from tests.support.miniature import save_miniature


@pytest.fixture(scope="session")
def miniature(tmp_path_factory):
    return f"hf:{save_miniature(tmp_path_factory.mktemp('miniature'))}"

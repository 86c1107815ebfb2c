import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.loopback import serving
from tests.support.provider import Provider
from tests.support.specimens import Specimens, made_up_lineages

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def provider(monkeypatch, tmp_path):
    """Every test works in an empty folder, with every SDK pointed at loopback and a dummy key."""
    monkeypatch.chdir(tmp_path)
    provider = Provider()
    with serving(provider.routes()) as provider.url:
        for name, value in provider.environment().items():
            monkeypatch.setenv(name, value)
        yield provider
    assert not provider.broken_rules


@pytest.fixture
def data(tmp_path, provider):
    """Four known and two novel specimens of two photos each, and a model that knows them all."""
    specimens = Specimens(tmp_path / "data")
    provider.script = specimens.perfect
    return specimens


@pytest.fixture
def crowd(tmp_path, provider):
    """Make a data set of so many photos, four to a species, and a model that knows them all."""

    def make(photos, **options):
        specimens = Specimens(tmp_path / "crowd", made_up_lineages(photos // 4), [], 4, **options)
        provider.script = specimens.perfect
        return specimens

    return make

import gc
import os
import shutil
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

from tests.support.in_process import answer_in_process
from tests.support.loopback import serving
from tests.support.names import NameServer
from tests.support.prepared import work_offline
from tests.support.provider import Provider
from tests.support.specimens import Specimens, made_up_lineages

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HARNESS_NAMES_URL"] = "off"
# The workers fill the cores already, and torch's and BLAS's threads spin while they wait.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Imports make millions of objects that never die, and each full collection walks them all.
gc.set_threshold(50_000, 20, 100)
gc.disable()  # Until the tests are collected.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

IN_MEMORY, ROOM_NEEDED = Path("/dev/shm"), 4_000_000_000
THROUGH_LITELLM = ("gemini-", "grok-", "litellm:", "bedrock:", "vertex:")
DRAW_CHARTS = (
    *("tests/features/publish/test_report.py", "tests/features/compare/test_rank.py"),
    "tests/docs/",
)
"""These share a worker with the browser's tests, so that the chart library is loaded once."""
MOSTLY_WAIT = "tests/dispatch/"
"""These share one worker, so that the others keep the cores busy meanwhile."""
OVER_HTTP = (
    *("tests/backends/local/", "tests/backends/ray/", "tests/backends/test_real_servers.py"),
    *("tests/docs/", "tests/features/cache/"),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that need the server or are slow, and give each test its group.

    One worker takes a whole group, so that its imports and fixtures are paid for once. Tests that
    take seconds to load something, or that mostly wait, have named groups, which start first. Any
    other test's group is its file.
    """
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(isinstance(p, str) and p.startswith(THROUGH_LITELLM) for p in parameters):
            item.add_marker(pytest.mark.xdist_group("litellm"))
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("browser"))
        group = item.get_closest_marker("xdist_group")
        if item.nodeid.startswith(OVER_HTTP) or (group and group.args == ("litellm",)):
            item.add_marker(pytest.mark.server)
        # In each process that uses it, Hypothesis first searches all the source for constants.
        if is_hypothesis_test(item.function) and not group:
            item.add_marker(pytest.mark.xdist_group("hypothesis"))
        if item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.slow)
        elif item.nodeid.startswith(DRAW_CHARTS):
            item.add_marker(pytest.mark.xdist_group("browser"))
        elif item.nodeid.startswith(MOSTLY_WAIT):
            item.add_marker(pytest.mark.xdist_group("waiting"))
    items.sort(key=_turn_of)
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def _turn_of(item):
    """The key by which tests are sorted: named groups, then the servers, then all the rest.

    In a new environment, a server that imported torch at the same time as a worker would compile
    it a second time.
    """
    group = item.get_closest_marker("xdist_group")
    return (not group, bool(group) and group.args == ("servers",))


@pytest.hookimpl(tryfirst=True)
def pytest_configure():
    """Keep the tests' folders in memory where there is room, since they sync many small files."""
    if IN_MEMORY.is_dir() and shutil.disk_usage(IN_MEMORY).free > ROOM_NEEDED:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(IN_MEMORY))


def pytest_collection_finish():
    """What was imported for the tests never dies, so the garbage collector need not walk it."""
    gc.freeze()
    gc.enable()


def pytest_sessionfinish():
    """Collect once. At exit, pytest and Python would walk all that was imported many times over."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def closed_address():
    """A loopback address that refuses connections. Its port is held, so no server can take it.

    A command would retry a refused call for a minute, so in this process the test fails instead.
    """
    with socket.socket() as held, pytest.MonkeyPatch.context() as patch:
        held.bind(("127.0.0.1", 0))
        closed, connect = held.getsockname(), socket.socket.connect

        def connect_unless_stray(client, address):
            if address == closed:
                pytest.fail("A provider was called. Use the `provider` fixture or mark `server`.")
            connect(client, address)

        patch.setattr(socket.socket, "connect", connect_unless_stray)
        yield f"http://127.0.0.1:{closed[1]}"


@pytest.fixture(autouse=True)
def offline_folder(monkeypatch, tmp_path, request, closed_address):
    """Every test works in an empty folder, with dummy keys and no provider to reach."""
    downloads = bool(request.node.get_closest_marker("real_model"))
    work_offline(monkeypatch, tmp_path, closed_address, keep_certificates=downloads)


@pytest.fixture
def provider(monkeypatch, request, offline_folder, closed_address):
    """A stand-in for every hosted API. It is a server on loopback only in a test marked `server`.

    Mark a test that starts a subprocess, sends a batch, goes through LiteLLM or is about HTTP.
    """
    provider = Provider()
    if request.node.get_closest_marker("server"):
        with serving(provider.routes()) as provider.url:
            for name, value in provider.environment().items():
                monkeypatch.setenv(name, value)
            yield provider
    else:
        provider.url = closed_address
        answer_in_process(provider, monkeypatch)
        yield provider
    assert not provider.broken_rules


@pytest.fixture
def gbif(monkeypatch):
    """A name service on loopback. Without this fixture, no name is looked up."""
    server = NameServer()
    with serving(server.routes()) as server.url:
        monkeypatch.setenv("HARNESS_NAMES_URL", server.url)
        yield server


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

"""Prepare an offline folder for one test, or for runs that several tests read or copy."""

from contextlib import contextmanager

import pytest

from .in_process import answer_in_process
from .provider import Provider, environment_for


def work_offline(patch, folder, closed_address, *, keep_certificates=False):
    """Move into a folder, with dummy keys and with every provider at an address that is closed."""
    patch.chdir(folder)
    if not keep_certificates:
        # Loopback needs no certificates, and each new client would read all of the system's.
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(folder))
    for name, value in environment_for(closed_address).items():
        patch.setenv(name, value)


@contextmanager
def preparing(request):
    """Give a fixture of a wide scope what a test has: an empty folder to work in and a provider."""
    folder = request.getfixturevalue("tmp_path_factory").mktemp(request.fixturename)
    provider = Provider()
    provider.url = request.getfixturevalue("closed_address")
    with pytest.MonkeyPatch.context() as patch:
        work_offline(patch, folder, provider.url)
        answer_in_process(provider, patch)
        yield folder, provider
    assert not provider.broken_rules

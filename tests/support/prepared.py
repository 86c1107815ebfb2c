"""Make runs once, for several tests to read or to copy."""

from contextlib import contextmanager

import pytest

from .in_process import answer_in_process
from .provider import Provider, environment_for


@contextmanager
def preparing(request):
    """Give a fixture of a wide scope what a test has: an empty folder to work in and a provider."""
    folder = request.getfixturevalue("tmp_path_factory").mktemp(request.fixturename)
    provider = Provider()
    provider.url = request.getfixturevalue("closed_address")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(folder))
        for name, value in environment_for(provider.url).items():
            patch.setenv(name, value)
        answer_in_process(provider, patch)
        yield folder, provider
    assert not provider.broken_rules

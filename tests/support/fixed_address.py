"""Reach the stand-in provider under an address that is the same in every test.

A server's address is part of run names and cache keys, and the system picks a new port each time.
"""

from contextlib import contextmanager

import pytest

ADDRESS = "http://127.0.0.1:9"
"""Only a name: no connection is made to it, since the provider answers as its HTTP proxy."""


@contextmanager
def at_fixed_address(provider):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", f"{ADDRESS}/openai/v1")
        patch.setenv("ANTHROPIC_BASE_URL", f"{ADDRESS}/anthropic")
        patch.setenv("http_proxy", provider.url)
        patch.setenv("no_proxy", "")
        yield

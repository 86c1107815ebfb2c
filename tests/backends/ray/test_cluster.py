"""Starting a private Ray."""

import os
import sys
from types import SimpleNamespace

import pytest

from harness import InputError
from harness.backends.ray.cluster import connected


def test_a_ray_that_cannot_be_kept_to_this_machine_is_not_started(monkeypatch):
    started = []
    ray = SimpleNamespace(__version__="9.0", is_initialized=lambda: False, init=started.append)
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(InputError, match=r"Ray 9\.0 .* tested version"), connected("local", 1):
        pass
    assert not started

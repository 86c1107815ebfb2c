"""Join a Ray cluster, or start one on this machine that contacts no other host."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...core import InputError
from ..failures import clean_message

_QUIET = {"log_to_driver": False, "logging_level": "error"}
_UNWANTED_STARTERS = ("start_api_server", "start_monitor", "start_log_monitor")


@contextmanager
def connected(address: str, cpus: int) -> Iterator[Any]:
    """Connect to Ray and yield the `ray` module. An existing connection is used and left open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":
        # Ray reads this as it is imported. Despite the name, it keeps Linux to loopback too.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    if ray.is_initialized():
        yield ray
        return
    try:
        with _keeping_sigterm_handler():
            if address == "local":
                _start_local(ray, cpus)
            else:
                ray.init(address, **_QUIET)
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 (Ray raises plain exceptions)
        raise InputError(
            f"--ray {clean_message(address)}: no connection ({clean_message(str(error))}). Give "
            "local, auto, or the head's HOST:PORT as `ray start --head` printed it."
        ) from None
    try:
        yield ray
    finally:
        ray.shutdown()


def _start_local(ray: Any, cpus: int) -> None:
    """Start Ray on this machine, without its dashboard, its autoscaler and its log monitor.

    Even with the dashboard and usage reports off, Ray starts that process, which queries the
    metadata addresses of three clouds. The other two would have nothing to do here. No setting
    stops them, so the private methods that start them are replaced.
    """
    try:
        node = ray._private.node.Node
        starters = {name: getattr(node, name) for name in _UNWANTED_STARTERS}
    except AttributeError:
        raise InputError(
            f"--ray local: Ray {ray.__version__} cannot be kept from asking cloud services where "
            'it runs. Install the tested version, in a clone of vlm-harness: pip install ".[ray]"'
        ) from None
    for name in starters:
        setattr(node, name, lambda *args, **kwargs: None)
    try:
        ray.init("local", num_cpus=cpus, include_dashboard=False, **_QUIET)
    finally:
        for name, starter in starters.items():
            setattr(node, name, starter)


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """Restore the SIGTERM handler afterwards. Ray's would exit without scoring the replies."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)

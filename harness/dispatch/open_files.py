"""Keep within the process's limit on open files, which connections count towards."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress

from ..core import InputError, counted, log
from .backend_queue import BackendQueue

_OTHER_FILES, _FILES_PER_RUN = 64, 3
"""A run holds its journal and two locks."""


def raise_open_file_limit(runs: int, connections: int) -> None:
    """Raise the limit on open files as far as is needed and allowed.

    Raises InputError if the runs' files still do not fit.
    """
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OTHER_FILES + _FILES_PER_RUN * runs + connections
        if 0 <= soft < wanted:
            allowed = wanted if hard < 0 else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if runs > 1 and _free_files(runs) < 1:
        raise InputError(
            f"{runs:,} runs need {_OTHER_FILES + _FILES_PER_RUN * runs:,} open files, and this "
            f"process may open only {_limit():,}. Raise that with `ulimit -n`, or ask for fewer."
        )


def share_connections(queues: Sequence[BackendQueue], runs: int) -> None:
    """Lower the queues' concurrency until all their connections fit beside the files of `runs`."""
    remote = [queue for queue in queues if not queue.backend.limits.in_process]
    wanted = {_holder_of_ceiling(queue): queue.concurrency for queue in remote}
    if not wanted or sum(wanted.values()) <= _free_files(runs):
        return
    each = max(1, int(_free_files(runs)) // len(wanted))
    if any(each < queue.first_concurrency for queue in remote):
        log.warning(
            f"This process may open only {_limit()} files, so it makes {counted(each, 'call')} at "
            "once to a model or provider. Raise that with `ulimit -n`."
        )
    for queue in remote:
        queue.concurrency = min(queue.concurrency, each)


def _holder_of_ceiling(queue: BackendQueue) -> object:
    """What a queue's concurrency applies to: its model, or with --concurrency its provider."""
    identity = queue.backend.identity
    return identity.route, identity.endpoint, identity.model if queue.adapts else queue.concurrency


def _free_files(runs: int) -> float:
    """How many connections may be open beside the files of this many runs."""
    return _limit() - _OTHER_FILES - _FILES_PER_RUN * (runs - 1)


def _limit() -> float:
    most = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return math.inf if most < 0 else most

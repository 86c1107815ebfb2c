"""The period that a hosted model's replies belong to.

The period is part of the cache key. Without it, next quarter's run would replay these replies and
report that nothing had changed.
"""

import datetime
import time
from pathlib import Path

from msgspec.structs import replace

from ..core import InputError, Warn
from .folder import RunFolder, run_folders
from .info import RunInfo, RunSpec, quarter_of

_RETRY_WINDOW = datetime.timedelta(days=31)


def current_quarter() -> str:
    """This quarter in UTC, such as 2026-Q4."""
    return quarter_of(datetime.datetime.now(datetime.UTC))


def previous_quarter() -> str:
    year, quarter = map(int, current_quarter().split("-Q"))
    return f"{year}-Q{quarter - 1}" if quarter > 1 else f"{year - 1}-Q4"


def choose_period(spec: RunSpec, results: Path, warn: Warn) -> str:
    """Choose this quarter, or an earlier one in which the same command was left unfinished."""
    quarter = current_quarter()
    if RunFolder(results / replace(spec, period=quarter).name).exists:
        return quarter
    earlier = []
    for folder in run_folders(results):
        if info := _info_if_same_command(folder, spec):
            earlier.append((info, folder))
    if earlier:
        info, folder = max(earlier, key=lambda run: run[0].created)
        if info.spec.period not in (None, quarter) and _is_worth_finishing(info, folder):
            afresh = f"To ask everything afresh instead, pass --period {quarter}."
            warn(f"Carrying on with the unfinished run of period {info.spec.period}. {afresh}")
            return str(info.spec.period)
        if info.spec.period != quarter:
            warn(
                f"A new quarter has begun, so everything is asked afresh. The replies of "
                f"{info.spec.period} are still there under --period {info.spec.period}."
            )
    return quarter


def _info_if_same_command(folder: RunFolder, spec: RunSpec) -> RunInfo | None:
    """The folder's run.json, if the command that gives `spec` made that run in some quarter.

    The data counts as the same if it has only been moved, or only been edited in place.
    """
    try:
        info = folder.read_info()
    except InputError:
        return None
    other = info.spec
    same_data = other.data.digest == spec.data.digest or (
        replace(other.data, digest=spec.data.digest) == spec.data
    )
    same_question = replace(other, data=spec.data, period=spec.period) == spec
    return info if same_data and same_question and _is_quarter(other.period) else None


def _is_quarter(period: str | None) -> bool:
    return period is not None and period[:4].isdigit() and period[4:-1] == "-Q"


def _is_worth_finishing(info: RunInfo, folder: RunFolder) -> bool:
    if info.status == "complete":
        return False
    journal = folder.read_journal()
    if any(not ticket.closed for ticket in journal.tickets.values()):
        return True
    latest = max((reply.time or 0 for reply in journal.replies()), default=None)
    if latest is None:
        return False
    # One photo that always fails must not hold every later quarter to these replies.
    was_stopped = info.status == "running" or info.stopped is not None
    return was_stopped or time.time() - latest < _RETRY_WINDOW.total_seconds()

"""The period that a hosted model's replies belong to.

The period is part of the cache key. Without it, next quarter's run would replay these replies and
report that nothing had changed.
"""

import datetime
import time
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..core import Warn
from .folder import RunFolder
from .info import RunInfo, RunSpec
from .period_names import quarter_of, quarter_start, standard_period

_SECONDS_IN_A_WEEK = 7 * 86_400

StoredRuns = Mapping[RunFolder, RunInfo]


class Period(NamedTuple):
    """The period in which a run is asked."""

    label: str | None
    """The spelling that goes into the run's name and its cache keys."""
    spellings: Sequence[str] = ()
    """The other spellings under which replies of the same period may be stored."""
    only_collects: bool = False
    """True if the period is long over, so that its batches are collected and nothing is bought."""


def current_quarter() -> str:
    """This quarter in UTC, such as 2026-Q4."""
    return quarter_of(datetime.datetime.now(datetime.UTC))


def previous_quarter() -> str:
    year, quarter = map(int, current_quarter().split("-Q"))
    return f"{year}-Q{quarter - 1}" if quarter > 1 else f"{year - 1}-Q4"


def spelled_period(spec: RunSpec, typed: str, stored: StoredRuns) -> Period:
    """Spell a period in the standard way, unless this run is stored under another spelling."""
    standard = standard_period(typed)
    used = (info.spec.period for info in stored.values() if info.period == standard)
    spellings = list(dict.fromkeys([typed, standard, *filter(None, used)]))
    label = standard
    if len(spellings) > 1:
        names = {folder.path.name for folder in stored}
        label = next((one for one in spellings if replace(spec, period=one).name in names), label)
    return Period(label, [one for one in spellings if one != label])


def default_period(spec: RunSpec, stored: StoredRuns, warn: Warn) -> Period:
    """Choose this quarter, or an earlier one in which the same command was just left unfinished."""
    quarter = current_quarter()
    afresh = spelled_period(spec, quarter, stored)
    same_command = [folder for folder, info in stored.items() if _is_same_command(info.spec, spec)]
    name = replace(spec, period=afresh.label).name
    if not same_command or any(folder.path.name == name for folder in same_command):
        return afresh
    folder = max(same_command, key=lambda folder: stored[folder].created)
    info = stored[folder]
    if info.period == quarter:
        return afresh
    if not (remaining := work_to_carry_over(folder, info)):
        warn(
            f"A new quarter has begun, so everything is asked afresh. The replies of "
            f"{info.period} are still there under --period {info.period}."
        )
        return afresh
    warn(
        f"Carrying on with the unfinished run of period {info.period}. To ask everything afresh "
        f"instead, pass --period {quarter}."
    )
    earlier = spelled_period(spec, str(info.spec.period), stored)
    return earlier._replace(only_collects=remaining == "batches")


def work_to_carry_over(folder: RunFolder, info: RunInfo) -> Literal["all", "batches"] | None:
    """Say how much of an earlier quarter's run is still to be finished under that quarter.

    All of it is finished within a week of that quarter's last reply or batch. After that the model
    may have changed, so only the batches that are paid for already are collected.
    """
    if info.status == "complete":
        return None
    journal, turn = folder.read_journal(), quarter_start(current_quarter())
    assert turn
    times = [reply.time or 0 for reply in journal.replies()]
    times += [ticket.time for ticket in journal.tickets.values()]
    latest = max((one for one in times if one < turn.timestamp()), default=0)
    if time.time() - latest < _SECONDS_IN_A_WEEK:
        return "all"
    return "batches" if any(not ticket.closed for ticket in journal.tickets.values()) else None


def _is_same_command(other: RunSpec, spec: RunSpec) -> bool:
    """True if the command that gives `spec` made the other run, in some quarter.

    The data counts as the same if it has only been moved, or only been edited in place.
    """
    same_data = other.data.digest == spec.data.digest or (
        replace(other.data, digest=spec.data.digest) == spec.data
    )
    same_question = replace(other, data=spec.data, period=spec.period) == spec
    return same_data and same_question and quarter_start(other.period or "") is not None

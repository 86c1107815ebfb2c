"""Estimate and buy, round by round, what a user's own strategy asks for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..core import UNASKED, Failure, InputError, Reply, Request, log
from ..dispatch.job import OnProgress, Progress
from ..dispatch.spending import Budget, Spending, total
from ..dispatch.store import unsaved
from .consent import Consent
from .costs import CostEstimate
from .lanes import Lane
from .own_strategy import Errand, Lacking, OwnStrategy

_USUAL_CALLS = 2
_AT_ONCE_UNDER_A_CAP = 32
"""So many samples are taken to their end before the next begin, so that a cap leaves whole ones."""
Wanted = dict[Lane, dict[str, Request]]


def estimate_rounds(strategy: OwnStrategy) -> CostEstimate:
    """Only each sample's next call can be seen. Nothing is sent, though the function is called."""
    strategy.check_finished()
    prepared, errands = strategy.prepared, list(strategy.errands())
    lacking = {e.sample.id: x for e in errands if isinstance(x := strategy.advance(e), Lacking)}
    wanted, tokens = _by_lane(lacking.values()), _reply_tokens(strategy)
    quotes = [lane.quote(each.values(), lane.price, tokens) for lane, each in wanted.items()]
    usd, times = total([quote.usd for quote in quotes]), _USUAL_CALLS * prepared.task.draws
    doubt = (
        f"Only a strategy's next calls can be seen. The estimate takes {_USUAL_CALLS} like them "
        "for each sample, and has no worst case. Pass --max-cost to be sure."
    )
    log.warning(doubt)
    samples, faulty = prepared.dataset.samples, sum(bool(s.fault) for s in prepared.dataset.samples)
    return CostEstimate(
        run=prepared.folder.path,
        counts={
            "samples": len(samples),
            "cached": len(samples) - faulty - len(lacking),
            "failed": faulty,
        },
        requests=times * sum(quote.requests for quote in quotes),
        pending=0,
        input_tokens=times * sum(quote.input_tokens for quote in quotes),
        output_tokens=times * sum(quote.output_tokens for quote in quotes),
        cost_usd=usd and times * usd,
        max_cost_usd=None if lacking else 0.0,
        warnings=[*prepared.notes, doubt],
    )


class Rounds:
    """One command's asking for a strategy: what it spent, and why it stopped if it did."""

    def __init__(
        self,
        strategy: OwnStrategy,
        budget: Budget,
        on_progress: OnProgress,
        consent: Consent,
    ) -> None:
        self._strategy, self._budget = strategy, budget
        self._on_progress, self._consent = on_progress, consent
        self._store = strategy.own_lane.store
        self.spendings: list[Spending] = []
        self.asked_for: set[str] = set()
        """The samples that needed a call."""
        self.stop_reason: str | None = None
        self.interrupted = False
        self._tried: set[str] = set()
        self._done = self._total = 0

    def run(self) -> None:
        errands, settings = list(self._strategy.errands()), self._strategy.prepared.settings
        is_capped = self._budget.cap is not None and not settings["batch"]
        self._total, size = len(errands), _AT_ONCE_UNDER_A_CAP if is_capped else len(errands) or 1
        try:
            for start in range(0, len(errands), size):
                waiting = errands[start : start + size]
                while waiting and not self.stop_reason:
                    waiting = self._round(waiting)
                for errand in waiting:  # Their last replies may have landed.
                    self._settle(errand)
        except KeyboardInterrupt:
            self.interrupted, self.stop_reason = True, "Interrupted."
        except InputError as error:
            if not self.spendings:
                raise
            self.stop_reason = str(error)

    def _round(self, errands: Sequence[Errand]) -> list[Errand]:
        """Returns the errands that go on."""
        lacking = {errand.key: x for errand in errands if (x := self._settle(errand))}
        going = [errand for errand in errands if errand.key in lacking]
        self.asked_for.update(errand.sample.id for errand in going)
        for lane, requests in _by_lane(lacking.values()).items():
            if not self.stop_reason:
                self._get_consent(lane, requests.values())
                job, interrupted = lane.fetch(requests, self._budget)
                self.spendings.append(job.spending)
                self._tried.update(requests)
                self.stop_reason, self.interrupted = job.stop_reason, interrupted
        self._on_progress(Progress(self._done, self._total, total([s.usd for s in self.spendings])))
        return going

    def _settle(self, errand: Errand) -> Lacking | None:
        """Store an errand's outcome if it has one, or else return the call that it lacks."""
        found = self._strategy.advance(errand)
        if isinstance(found, Lacking):
            if found.key not in self._tried:
                return found
            found = self._strategy.journal.outcome(found.key)
        if isinstance(found, Reply):
            self._store.keep_own(errand.key, found)
        elif found != UNASKED:
            self._store.note(errand.key, found)
        if isinstance(found, Failure) and found.kind == "fatal":
            self.stop_reason = self.stop_reason or found.message
        if self._store.trouble:
            self.stop_reason = self.stop_reason or unsaved(self._store.trouble)
        self._done += 1
        return None

    def _get_consent(self, lane: Lane, requests: Iterable[Request]) -> None:
        """A strategy's cost shows only as it goes, so each round is added to the total."""
        if not self._consent.is_given:
            tokens = _reply_tokens(self._strategy)
            self._consent.expect(
                lane.backend, lane.price, lambda at: lane.quote(requests, at, tokens).usd or 0
            )
            self._consent.require()


def _by_lane(lacking: Iterable[Lacking]) -> Wanted:
    wanted: Wanted = defaultdict(dict)
    for one in lacking:
        wanted[one.lane][one.key] = one.request
    return wanted


def _reply_tokens(strategy: OwnStrategy) -> int:
    task = strategy.prepared.task
    return task.answer.typical_tokens(task.switches)

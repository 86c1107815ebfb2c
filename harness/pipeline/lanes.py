"""Ask any backend for given requests, through the cache, a journal and a cap."""

from collections.abc import Iterable, Mapping
from functools import partial

from ..backends.backend import USUAL_TIMEOUT, Backend
from ..backends.pricing.model_facts import ModelFacts
from ..backends.pricing.prices import Price
from ..core import Inputs, Reply, Request, Sample, request_keys
from ..dispatch.cache import Cache
from ..dispatch.fallback_keys import earlier_keys
from ..dispatch.job import Job
from ..dispatch.open_files import share_connections
from ..dispatch.prefixes import SharedOpenings
from ..dispatch.run import dispatch
from ..dispatch.spending import Budget, Quote, Spending, quote
from ..dispatch.store import Store
from ..images.library import PhotoLibrary
from ..settings import Settings
from ..storage.journal import Journal
from .costs import find_price


class Lane:
    """One backend, for a run that asks several."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        period: str,
        photos: PhotoLibrary,
        journal: Journal,
        cache: Cache | None,
        higher_cap: int | None = None,
    ) -> None:
        """`period` is for a backend that is not pinned, unless the settings name one."""
        self.backend, self._settings, self._photos = backend, settings, photos
        identity, own = backend.identity, settings["period"]
        chosen = own or (None if backend.limits.pinned else period)
        self.store = Store(journal, cache, f"{identity.route}:{identity.model}", chosen)
        self.key_of = request_keys(identity, chosen)
        self.price = find_price(backend, settings, "to ask as price=(INPUT, OUTPUT)")
        self.higher_cap = higher_cap
        self._earlier_keys = earlier_keys(backend, chosen, self.store.used_caps(), higher_cap)
        self._recalled: set[str] = set()

    def recall(self, request: Request) -> Reply | None:
        key = self.key_of(request)
        if reply := self.store.recall(key, request, self._earlier_keys(request)):
            self._recalled.add(key)
        return reply

    def mend(self) -> None:
        """Give the cache those of the replies recalled here that only the journal holds."""
        self.store.mend(self._recalled)

    def quote(self, requests: Iterable[Request], price: Price | None, reply_tokens: float) -> Quote:
        return quote(requests, self.backend, self._photos, price, _unshared(), 1, reply_tokens)

    def fetch(self, requests: Mapping[str, Request], budget: Budget) -> tuple[Job, bool]:
        """Ask for these, by key. Returns the finished job, and whether the user interrupted."""
        backend, settings = self.backend, self._settings

        def needs(sample: Sample) -> dict[str, Request]:
            return {} if self.store.recall_own(sample.id) else {sample.id: requests[sample.id]}

        self.store.note_caps({request.params.max_tokens for request in requests.values()})
        job = job_for(backend, settings)(
            samples=[Sample(key, Inputs(()), {}, "", key) for key in requests],
            photos=self._photos,
            store=self.store,
            spending=Spending(backend, self.price, budget),
            needs=needs,
            higher_cap=self.higher_cap,
            earlier_keys=self._earlier_keys,
            openings=_unshared(),
            thinks=any(request.params.asks_for_thinking for request in requests.values()),
        )
        share_connections([job], runs=1)
        backend.open()
        return job, dispatch([job], lambda progress: None)


def concurrency_for(backend: Backend, settings: Settings) -> int:
    limits = backend.limits
    return (not limits.in_process and settings["concurrency"]) or limits.concurrency


def job_for(backend: Backend, settings: Settings) -> partial[Job]:
    """A Job, as far as the settings for its pace decide it."""
    return partial(
        Job,
        backend=backend,
        concurrency=concurrency_for(backend, settings),
        retries=settings["retries"],
        tool_timeout=settings["timeout"] or USUAL_TIMEOUT,
        stated_limits=stated_limits(settings),
        batch=settings["batch"],
        abandon_batches=settings["abandon_batches"],
    )


def stated_limits(settings: Settings) -> dict[str, int]:
    """The user's limits a minute, by unit."""
    limits = {"requests": settings["rpm"], "tokens": settings["tpm"]}
    return {unit: limit for unit, limit in limits.items() if limit}


def _unshared() -> SharedOpenings:
    return SharedOpenings((), ModelFacts(), 1)

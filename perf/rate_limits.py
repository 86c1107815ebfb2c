"""Runs against true token buckets, all at once. Usage: python -m perf.rate_limits"""

import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.support.loopback import serving
from tests.support.provider import Provider
from tests.support.provider_replies import Says
from tests.support.rate_limit import TokenBucket
from tests.support.specimens import Specimens, made_up_lineages

from .defaults import ours
from .measure import measure

LATENCY = 1
MODELS = ["gpt-4o", "gpt-4.1", "gpt-4.1-mini", "gpt-5.2"]


class Case(NamedTuple):
    per_minute: int
    calls: int
    models: int
    headers: str | None
    burst: int | None = None
    """The bucket's size in tokens. A bucket that has one rounds its waits up to whole seconds."""


CASES = [
    *(
        Case(per_minute, calls, models, headers)
        for per_minute, calls in ((30_000, 80), (450_000, 1008))
        for models in (1, 4)
        for headers in ("openai", None)
    ),
    Case(600_000, 800, 1, None, burst=2_000),
]


def run(case):
    """The bucket starts full, is the whole account's, and charges a call its input and its cap."""
    provider, rounding = Provider(), math.ceil if case.burst else None
    bucket = TokenBucket(case.per_minute, headers=case.headers, size=case.burst, rounding=rounding)
    with tempfile.TemporaryDirectory() as folder, serving(provider.routes()) as provider.url:
        data = Specimens(
            Path(folder, "data"), made_up_lineages(case.calls // case.models // 4), [], 4
        )

        def script(asked):
            refusal = bucket.take(asked.input_tokens + asked.max_tokens)
            return refusal or Says(data.perfect(asked), headers=bucket.headers(), delay=LATENCY)

        provider.script = script
        done = measure(
            [*ours("eval", MODELS[: case.models], data.root), "--max-tokens", 512],
            folder,
            provider.environment(),
        )
    assert len(provider.answered) == case.calls
    kind = "a tiny burst" if case.burst else "headers" if case.headers else "Retry-After alone"
    return (
        f"{case.per_minute:7,} a minute, {case.models} x {kind:17}: {case.calls:,} replies, "
        f"{bucket.refusals} 429s, {bucket.share_used:.1%} of the allowance, {done.seconds:.0f} s"
    )


def main():
    with ThreadPoolExecutor(len(CASES)) as threads:
        for line in threads.map(run, CASES):
            print(line, flush=True)


if __name__ == "__main__":
    main()

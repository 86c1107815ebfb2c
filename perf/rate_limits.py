"""Runs against true token buckets, all at once. Usage: python -m perf.rate_limits"""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.loopback import serving
from tests.support.provider import Provider
from tests.support.provider_replies import Says
from tests.support.rate_limit import TokenBucket
from tests.support.specimens import Specimens, made_up_lineages

from .measure import HARNESS, measure

LATENCY = 1
PHOTOS_BY_LIMIT = {30_000: 76, 450_000: 1000}


def run(per_minute, headers):
    """The bucket starts full, and charges a call its input and its cap."""
    provider, bucket = Provider(), TokenBucket(per_minute, headers=headers)
    with tempfile.TemporaryDirectory() as folder, serving(provider.routes()) as provider.url:
        lineages = made_up_lineages(PHOTOS_BY_LIMIT[per_minute] // 4)
        data = Specimens(Path(folder, "data"), lineages, [], 4)

        def script(asked):
            refusal = bucket.take(asked.input_tokens + asked.max_tokens)
            return refusal or Says(data.perfect(asked), headers=bucket.headers(), delay=LATENCY)

        provider.script = script
        command = [HARNESS, "eval", "--backend", "gpt-4o", "--task", data.task, "--json"]
        done = measure([*command, "--data", data.root], folder, provider.environment())
    counts = json.loads(done.output)["counts"]
    return (
        f"{per_minute:7,} a minute, {'headers' if headers else 'Retry-After alone':17}: "
        f"{counts['answered']:,} answered, {counts['failed']} failed, {bucket.refusals} 429s, "
        f"{bucket.share_used:.1%} of the allowance, {done.seconds:.0f} s"
    )


def main():
    cases = [(limit, headers) for limit in PHOTOS_BY_LIMIT for headers in ("openai", None)]
    with ThreadPoolExecutor(len(cases)) as threads:
        print(*threads.map(run, *zip(*cases, strict=True)), sep="\n")


if __name__ == "__main__":
    main()

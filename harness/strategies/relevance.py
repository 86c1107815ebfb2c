"""Score how well a photo fits a query: by P(Yes), by a stated figure, or by embedding both."""

from collections import defaultdict

from ..core import Answer, Dialogue, Field, InputError, Inputs, Message, Request, Sample, Turns
from ..parsing.yes_no import LIKELIHOOD, read_logprobs
from ..prompting.switches import Switches
from .strategy import Question, Strategy, ask_once

MAX_PAIRS = 2_000_000


def rate_relevance(question: Question) -> Dialogue:
    def by_logprobs(inputs: Inputs) -> Turns:
        [reply] = yield [question.request(inputs)]
        return read_logprobs(reply)

    def by_embedding(inputs: Inputs) -> Turns:
        if not (inputs.images or inputs.fields):
            raise InputError("--perturb no-image leaves an encoder nothing to rank. Leave it out.")
        parts = inputs.images or (question.prompt.query(question.levels, inputs),)
        [reply] = yield [Request((Message("user", parts),), question.params, inputs.draw)]
        return Answer({"verdict": Field("answered", reply.vector)})

    if question.params.vector:
        return by_embedding
    return by_logprobs if question.params.logprobs else ask_once(question)


def pair_up(samples: list[Sample], switches: Switches) -> list[Sample]:
    """Make a sample of each pair of a query and a photo in the same `pool`.

    An encoder embeds queries and photos separately, so its samples are returned unchanged.

    A photo is relevant if the labels in its target's `shows` include the one in the query's
    `seeks`. A query tagged `only_matches` is paired only with its relevant photos. A pair is tagged
    with `query`, `photo` and `photo_cluster`.
    """
    if switches.by_similarity:
        return samples
    pools: defaultdict[str | None, list[Sample]] = defaultdict(list)
    for sample in samples:
        if "shows" in sample.target:
            pools[sample.tags.get("pool")].append(sample)
    queries = [sample for sample in samples if "seeks" in sample.target]
    size = sum(len(pools[q.tags.get("pool")]) for q in queries if not q.tags.get("only_matches"))
    if size > MAX_PAIRS:
        raise InputError(
            f"Judging every query against every photo takes {size:,} requests, and the limit is "
            f"{MAX_PAIRS:,}. Use --limit, --data-option photos_per_query=N or an embed: backend."
        )
    pairs = []
    for query in queries:
        for photo in pools[query.tags.get("pool")]:
            is_relevant = query.target["seeks"] in photo.target["shows"]
            if is_relevant or not query.tags.get("only_matches"):
                pairs.append(_pair(query, photo, is_relevant))
    return pairs


def _pair(query: Sample, photo: Sample, is_relevant: bool) -> Sample:
    return Sample(
        f"{query.id} | {photo.id.removeprefix(query.id).strip()}",
        Inputs(photo.inputs.images, query.inputs.fields),
        {"verdict": "yes" if is_relevant else "no"},
        query.split,
        query.cluster,
        tags=query.tags | {"query": query.id, "photo": photo.id, "photo_cluster": photo.cluster},
        fault=photo.fault,
    )


PARTS = [
    Strategy(
        "relevance",
        rate_relevance,
        accepts=lambda answer: answer is LIKELIHOOD,
        allows_confidence=False,
        retrieves=True,
        prepare_samples=pair_up,
    )
]

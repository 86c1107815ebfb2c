"""The transcript of each sample of a stored run, turn by turn."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..core import (
    Inputs,
    Message,
    Outcome,
    Params,
    PhotoRef,
    Reply,
    Request,
    Sample,
    canonical_json,
    request_keys,
)
from ..strategies.replay import replay
from .run import Run

_NO_REQUEST = Request((), Params(0))
"""Stands in for a request that the journal does not hold, or that no model was sent."""


class Turn(NamedTuple):
    """What a request added to the conversation, and what came back."""

    asked: str
    thoughts: str
    reply: str
    crops: tuple[PhotoRef, ...] = ()
    """The photos that tools or a strategy added."""
    title: str = ""
    """Which draw, turn or call it is, or that it is a strategy's answer. A lone turn has none."""


def exchanges(run: Run) -> Iterator[list[Turn]]:
    """Yield each sample's turns. The journal is read only if the records lack some turn."""
    task = run.task
    is_one_turn = task.most_turns == task.draws == 1 and not (
        run.spec.asked_again or run.spec.extras
    )
    if is_one_turn or run.spec.is_imported or task.is_probed or run.folder.journal_problem():
        return _from_records(run)
    return _from_journal(run)


def _from_records(run: Run) -> Iterator[list[Turn]]:
    prompts: dict[bytes, str] = {}

    def prompt_for(inputs: Inputs) -> str:
        key = canonical_json([inputs.fields, inputs.text, len(inputs.images)])
        if key not in prompts:
            prompts[key] = _transcript(run.task.first_request(run.spec.params, inputs).messages)
        return prompts[key]

    for sample, record in zip(run.samples, run.records, strict=True):
        asked = "" if run.spec.is_imported or sample.fault else prompt_for(sample.inputs)
        yield [Turn(asked, record.get("thoughts") or "", record["error"] or record["reply"] or "")]


def _from_journal(run: Run) -> Iterator[list[Turn]]:
    spec, journal = run.spec, run.folder.read_journal()
    key_of = request_keys(spec.backend, spec.period)
    history: list[tuple[Request, Outcome]] = []

    def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = key_of(request)
        outcome = journal.outcome(key)
        if isinstance(outcome, Reply) and outcome.steps:  # The calls of a user's strategy.
            for step in outcome.steps:
                history.append((journal.request(step) or _NO_REQUEST, journal.outcome(step)))
        if not request.to:
            history.append((request, outcome))
        elif run.task.extras.strategy:
            history.append((_NO_REQUEST, outcome))
        return key, outcome

    dialogues = run.task.dialogues(spec.params, spec.asked_again)
    for sample in run.samples:
        turns = []
        for draw, dialogue in enumerate(dialogues, 1):
            history.clear()
            replay(dialogue, sample, recall, run.info.second_try_max_tokens)
            own = list(_turns(history, sample))
            has_failed = bool(history) and not isinstance(history[-1][1], Reply)
            titles = _titles(len(own), draw if len(dialogues) > 1 else None, run, has_failed)
            turns += [turn._replace(title=title) for turn, title in zip(own, titles, strict=True)]
        yield turns or [Turn("", "", sample.fault or "")]


def _titles(turns: int, draw: int | None, run: Run, has_failed: bool) -> list[str]:
    """Title the turns of one draw. A user's strategy makes separate calls, and then answers."""
    titles = [f"turn {number}" if turns > 1 else "" for number in range(1, turns + 1)]
    if run.task.extras.strategy and turns:
        last = "why the strategy failed" if has_failed else "the strategy's answer"
        titles = [*(f"call {number}" for number in range(1, turns)), last]
    if draw:
        titles = [f"draw {draw}, {title}".removesuffix(", ") for title in titles]
    return [title.capitalize() for title in titles]


def _turns(history: Sequence[tuple[Request, Outcome]], sample: Sample) -> Iterator[Turn]:
    previous: tuple[Message, ...] = ()
    own_photos = {*sample.inputs.images, *(i for one in sample.inputs.examples for i in one.images)}
    for request, outcome in history:
        messages = request.messages
        added, start = messages, len(previous)
        if 0 < start < len(messages) and messages[:start] == previous:
            added = messages[start + 1 :]  # Skip the previous request and its reply.
        photos = (part for m in added for part in m.parts if isinstance(part, PhotoRef))
        crops = tuple(photo for photo in photos if photo not in own_photos)
        if isinstance(outcome, Reply):
            calls = (f"[calls {call.name}: {call.arguments}]" for call in outcome.calls)
            text = "\n".join(filter(None, [outcome.text, *calls]))
            yield Turn(_transcript(added), outcome.thoughts or "", text, crops)
        else:
            yield Turn(_transcript(added), "", outcome.message, crops)
        previous = messages


def _transcript(messages: Iterable[Message]) -> str:
    def part(content: object) -> str:
        return content if isinstance(content, str) else "[photo]"

    return "\n\n".join("\n".join([f"[{m.role}]", *map(part, m.parts)]) for m in messages)

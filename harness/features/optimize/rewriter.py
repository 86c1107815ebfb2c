"""Ask a second model for a new instruction."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...backends.pricing.prices import Price
from ...backends.routes import full_name
from ...core import InputError, Message, Params, Reply, Request, log
from ...dispatch.spending import total
from ...parsing.unwrapping import without_thoughts
from ...pipeline.backend import choose_backend, find_price, has_known_price
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.experiment import Experiment, Model, name_of_model
from ...pipeline.job import Job
from ...pipeline.params import default_max_tokens
from ...pipeline.queues import for_other_backend, period_of
from ...pipeline.side_model import SideModel
from .stored import Rejection, SearchFolder
from .trials import CannotCarryOn, OutOfMoney, SearchStopped

LONGEST_INSTRUCTION = 2000
"""In characters."""
_FENCED = re.compile(r"```(?:[\w-]*[ \t]*\n)?(.*?)```", re.DOTALL)
_REQUEST = """\
A vision-language model is shown one photograph at a time, and must give: {fields}. Its message \
begins with the instruction below. A fixed text follows it, and says what to reply.

The instruction:
```
{instruction}
```

How the model did with it, on some photographs:
{feedback}
{unhelpful}
Write a better instruction, of under 150 words. Say how to look and how to decide. Do not name any \
taxon or class, and do not describe the reply's layout. Put the new instruction between triple \
backticks."""


class Proposal(NamedTuple):
    instruction: str
    flaw: Rejection | None = None
    """Why the reply holds no instruction that can be tried."""


class Rewriter:
    """The model that rewrites. It sees the instruction and marks, but no photo, answer or label."""

    def __init__(self, experiment: Experiment, job: Job) -> None:
        self._experiment, self.backend = experiment, choose_backend(experiment, log.warning)
        self.name = name_of_model(experiment.model)
        self.price: Price | None = find_price(self.backend, experiment)
        self._period = period_of(job, self.backend, experiment)
        self._fields = ", ".join(job.task.marker.fields)
        self._params = Params(max_tokens=default_max_tokens(self.backend, None, None))
        self._costs: list[float | None] = []

    @property
    def cost_usd(self) -> float | None:
        """What the replies that the search has used cost when they were bought."""
        usd: float | None = total(self._costs)
        return usd

    def open(self, dispatcher: Dispatcher, folder: SearchFolder) -> None:
        """Get ready to ask. A missing key is refused now, before anything is paid."""
        model = SideModel(self._experiment, self.backend, self._params, self._period, folder)
        self._dispatcher, self._queue = dispatcher, dispatcher.open_side_model(model)

    def propose(
        self, instruction: str, feedback: Sequence[str], unhelpful: Sequence[str]
    ) -> Proposal:
        """Ask for a better instruction. `unhelpful` has earlier rewrites that did not help."""
        listed = "".join(f"- {' '.join(text.split())}\n" for text in unhelpful)
        text = _REQUEST.format(
            fields=self._fields,
            instruction=instruction or "(There is none yet.)",
            feedback="\n".join(f"{number}. {line}" for number, line in enumerate(feedback, 1)),
            unhelpful=listed and f"\nThese rewrites did not help, so try something else:\n{listed}",
        )
        request = Request((Message("user", (text,)),), self._params, draw=len(self._costs))
        outcome = self._dispatcher.ask_side_model(self._queue, request)
        if self._queue.is_out_of_money:
            raise OutOfMoney("--max-cost leaves no room for a call to the rewriter. Raise it.")
        if not isinstance(outcome, Reply):
            cause = (self._queue.stop_reason or outcome.message).rstrip(".")
            stop = SearchStopped if outcome.kind == "transient" else CannotCarryOn
            raise stop(f"--rewriter {self.name} failed: {cause}. The replies so far are kept.")
        self._costs.append(outcome.cost_usd)
        return _read_proposal(outcome)


def _read_proposal(reply: Reply) -> Proposal:
    """Take the last text between triple backticks, since a reply may first quote the old one."""
    blocks = [block.strip() for block in _FENCED.findall(without_thoughts(reply.text))]
    if reply.stop == "refusal":
        return Proposal(reply.text, "refused")
    if not (blocks and blocks[-1]):
        return Proposal(reply.text, "cut off" if reply.stop == "length" else "no backticks")
    if len(blocks[-1]) > LONGEST_INSTRUCTION:
        return Proposal(blocks[-1], "too long")
    return Proposal(blocks[-1])


def with_rewriter(experiment: Experiment, rewriter: Model) -> tuple[Experiment, Experiment]:
    """Give the experiments of the tested model and the rewriter, each with its address and price.

    One --base-url serves both if they are on one route. Of two, the second is the rewriter's.
    --price goes to a rewriter whose price is unknown, and then not to a model whose price is known.
    """
    if experiment.cost.batch:
        raise InputError("--rewriter: each try would wait for its own batches. Leave out --batch.")
    own, urls = for_other_backend(experiment, rewriter), experiment.connection.base_urls
    routes = {full_name(name_of_model(one.model)).partition(":")[0] for one in (experiment, own)}
    if len(urls) == 2 and "vllm" in routes and len(routes) > 1:
        raise InputError(
            "--base-url: the second could be a vLLM replica's or the rewriter's. Give one, and set "
            "the other route's address in its environment variable."
        )
    if len(urls) == 2:
        experiment = experiment.with_settings({"base_url": urls[0]})
        own = own.with_settings({"base_url": urls[1]})
    elif len(routes) == 1:
        own = own.with_settings({"base_url": urls})
    if experiment.cost.price and not has_known_price(choose_backend(own, log.warning)):
        own = own.with_settings({"price": experiment.cost.price})
        if has_known_price(choose_backend(experiment, log.warning)):
            log.warning(f"--price is for the rewriter, and not {name_of_model(experiment.model)}.")
            experiment = experiment.with_settings({"price": None})
    return experiment, own

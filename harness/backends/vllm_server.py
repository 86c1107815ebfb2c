"""A vLLM server, through the openai SDK."""

from typing import Any

from msgspec.structs import replace

from ..core import InputError, Outcome, Reply, public_url
from .backend import Call, Identity, Limits, NoOptions, Target
from .bodies import given
from .chat_completions import chat_messages, logprob_fields, read_chat
from .model_facts import ModelFacts
from .openai import openai_client
from .sdk import Api, SdkBackend, SdkClient, api_key, endpoint


class VllmServerBackend(SdkBackend):
    def __init__(self, target: Target) -> None:
        if not target.base_url:
            raise InputError(
                "--backend vllm:MODEL needs a server. Start one with `vllm serve MODEL` and pass "
                "--base-url http://localhost:8000/v1."
            )
        target.options_as(NoOptions)
        self._target, self.facts = target, ModelFacts()
        self._url = endpoint(target.base_url, "", "")
        self._api = Api("/chat/completions", self._body, _read)
        self.identity = Identity(
            "vllm", target.model, self.facts.recipe("vllm", target.originals), public_url(self._url)
        )
        self.limits = Limits(
            frozenset({"temperature", "reasoning_effort", "pattern", "logprobs", "token_logprobs"}),
            1024,
        )

    def open(self) -> None:
        # Not OPENAI_API_KEY: that one is not for this server's eyes.
        self._key = api_key("VLLM_API_KEY", required=False)

    def _connect(self) -> SdkClient:
        return openai_client(self._url, self._key, self._target.timeout)

    def _body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        return given(
            model=self._target.model,
            messages=chat_messages(call),
            max_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning_effort=params.reasoning_effort,
            structured_outputs=params.pattern and {"regex": params.pattern},
            **logprob_fields(params),
        )


def _read(body: dict[str, Any]) -> Outcome:
    """Many open models' tokens carry their leading space, as in " Yes"."""
    reply = read_chat(body)
    if isinstance(reply, Reply) and reply.logprobs:
        return replace(reply, logprobs=tuple((token.strip(), p) for token, p in reply.logprobs))
    return reply

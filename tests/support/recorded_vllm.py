"""A stand-in for the vllm package that plays back a real server's recorded responses.

It has the names and shapes of vLLM 0.32. tests/test_real_vllm.py checks the real one.
"""

import asyncio
import json
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

RECORDED = Path(__file__).parents[1] / "fixtures" / "vllm"


def recorded(name):
    return json.loads((RECORDED / f"vllm-{name}.json").read_text())


def played_back(name):
    """A recorded response as the RequestOutput that the server made it from."""
    body = recorded(name)
    [choice], usage = body["choices"], body["usage"]
    steps = [
        {
            rank: SimpleNamespace(decoded_token=t["token"], logprob=t["logprob"], rank=rank)
            for rank, t in reversed(list(enumerate(step["top_logprobs"], 1)))
        }
        for step in (choice["logprobs"] or {}).get("content", [])
    ]
    written = SimpleNamespace(
        text=choice["message"]["content"],
        finish_reason=choice["finish_reason"],
        token_ids=[1] * usage["completion_tokens"],  # Greedy, so each is the first in rank.
        logprobs=steps or None,
    )
    prompt = [0] * usage["prompt_tokens"]
    return SimpleNamespace(outputs=[written], prompt_token_ids=prompt, num_cached_tokens=0)


@dataclass
class AsyncEngineArgs:
    model: str
    revision: str | None = None
    quantization: str | None = None
    mm_processor_kwargs: dict | None = None
    tensor_parallel_size: int = 1
    max_model_len: int | None = None
    max_num_seqs: int | None = None
    enforce_eager: bool = False
    disable_log_stats: bool = False


class RecordedVllm:
    """It is its own engine and renderer. `script` maps a request to a RequestOutput, or raises."""

    tokenizer, is_shut_down = None, False
    default_chat_tok_params = SimpleNamespace(with_kwargs=dict)

    def __init__(self, monkeypatch):
        self.renderer, self.platform = self, SimpleNamespace(device_type="cuda")
        self.asked, self.started, self.errored, self.start_error = [], [], False, None
        self.in_flight = self.most_in_flight = 0
        self.script = self.default
        modules = {
            "vllm": {"AsyncEngineArgs": AsyncEngineArgs},
            "vllm.platforms": {"current_platform": self.platform},
            "vllm.renderers": {"ChatParams": SimpleNamespace},
            "vllm.sampling_params": {
                "SamplingParams": SimpleNamespace,
                "StructuredOutputsParams": SimpleNamespace,
                "RequestOutputKind": SimpleNamespace(FINAL_ONLY=2),
            },
            "vllm.utils.mistral": {"is_mistral_tokenizer": lambda tokenizer: False},
            "vllm.v1.engine.async_llm": {"AsyncLLM": self},
        }
        for name, contents in modules.items():
            module = ModuleType(name)
            vars(module).update(contents, __spec__=ModuleSpec(name, None))
            monkeypatch.setitem(sys.modules, name, module)

    async def default(self, asked):
        name = "logprobs" if asked.sampling.logprobs is not None else "json-schema"
        return played_back(f"response-{name}")

    def from_engine_args(self, arguments):
        if self.start_error:
            raise self.start_error
        self.started.append(arguments)
        self.asked = []
        return self

    async def render_chat_async(self, conversations, chat, tokenizing):
        assert tokenizing == {"add_special_tokens": False}
        return conversations, [SimpleNamespace(messages=c, chat=chat) for c in conversations]

    async def generate(self, asked, sampling, request_id):
        assert request_id not in {other.id for other in self.asked}
        asked.sampling, asked.id, asked.parts = sampling, request_id, asked.messages[-1]["content"]
        self.asked.append(asked)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(0)
            yield await self.script(asked)
        finally:
            self.in_flight -= 1

    def shutdown(self):
        assert not self.in_flight
        self.is_shut_down = True

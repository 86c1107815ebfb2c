"""From the text of --backend to a Backend."""

import re
from collections.abc import Callable
from dataclasses import replace

from ..core import InputError, unknown_name
from .anthropic import AnthropicBackend
from .backend import Backend, Target
from .embed import EmbedBackend
from .function import FunctionBackend
from .hf import TransformersBackend
from .litellm import LitellmBackend
from .openai import OpenAIBackend
from .vllm_server import VllmServerBackend

_ROUTES: dict[str, Callable[[Target], Backend]] = {
    "openai": OpenAIBackend,
    "anthropic": AnthropicBackend,
    "litellm": LitellmBackend,
    "vllm": VllmServerBackend,
    "hf": TransformersBackend,
    "embed": EmbedBackend,
    "python": FunctionBackend,
}
_BARE_NAMES = {
    r"(chat)?gpt-|o\d|ft:": "openai:",
    "claude-": "anthropic:",
    "gemini-": "litellm:gemini/",
    "grok-": "litellm:xai/",
}


def resolve_backend(target: Target) -> Backend:
    name = target.model.strip()
    prefix = next((full for bare, full in _BARE_NAMES.items() if re.match(bare, name)), "")
    route, colon, model = (prefix + name).partition(":")
    if not colon or not model:
        raise InputError(
            f"--backend: unknown backend {name!r}. Give a name such as gpt-4o or "
            f"claude-sonnet-4-6, or ROUTE:MODEL where ROUTE is one of: {', '.join(_ROUTES)}."
        )
    if route not in _ROUTES:
        raise unknown_name("--backend", "route", route, _ROUTES)
    return _ROUTES[route](replace(target, model=model))

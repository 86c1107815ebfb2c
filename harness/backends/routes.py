"""Turn the text of --backend into a Backend."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..core import InputError, unknown_name
from .backend import Backend, Target
from .hosted.anthropic import AnthropicBackend
from .hosted.clouds import BEDROCK, VERTEX
from .hosted.gateways import AzureBackend, OllamaBackend, OpenRouterBackend
from .hosted.litellm import LitellmBackend
from .hosted.openai import OpenAIBackend
from .hosted.vllm_server import VllmServerBackend
from .local.embed import EmbedBackend
from .local.function import FunctionBackend
from .local.hf import TransformersBackend
from .local.vllm import VllmBackend
from .ray.replicated import RayBackend

_ROUTES: dict[str, Callable[[Target], Backend]] = {
    "openai": OpenAIBackend,
    "anthropic": AnthropicBackend,
    "azure": AzureBackend,
    "bedrock": partial(LitellmBackend, cloud=BEDROCK),
    "vertex": partial(LitellmBackend, cloud=VERTEX),
    "openrouter": OpenRouterBackend,
    "ollama": OllamaBackend,
    "litellm": LitellmBackend,
    "vllm": lambda target: (VllmServerBackend if target.base_urls else VllmBackend)(target),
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
"""Patterns of model names that need no route, with the prefix that each implies."""


def full_name(backend: str) -> str:
    """Write a backend's name as ROUTE:MODEL, if it is a name that needs no route."""
    name = backend.strip()
    return next((full for bare, full in _BARE_NAMES.items() if re.match(bare, name)), "") + name


def resolve_backend(target: Target, ray: str | None = None, replicas: int | None = None) -> Backend:
    """The Backend that the target names, spread over Ray if an address is given."""
    if replicas and not ray:
        raise InputError("--replicas needs a cluster. Pass --ray local, or --ray ADDRESS.")
    name = target.model.strip()
    route, colon, model = full_name(name).partition(":")
    if not colon or not model:
        raise InputError(
            f"--backend: unknown backend {name!r}. Give a name such as gpt-4o or "
            f"claude-sonnet-4-6, or ROUTE:MODEL where ROUTE is one of: {', '.join(_ROUTES)}."
        )
    if route not in _ROUTES:
        raise unknown_name("--backend", "route", route, _ROUTES)
    make, target = _ROUTES[route], replace(target, model=model)
    return RayBackend(make, target, ray, replicas) if ray else make(target)
